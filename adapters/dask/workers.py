"""The user's Dask cluster, as a place to run the tasks of numbered blocks.

Every task is a pure function, so Dask can recompute whatever a lost worker held.
"""

import time
from collections.abc import Callable, Sequence
from concurrent.futures import CancelledError
from contextlib import suppress
from functools import partial
from typing import Any, TypeAlias
from uuid import uuid4

import dask
import distributed
import numpy as np
from dask.utils import parse_timedelta

from warmcut.core.base.checks import check_integer
from warmcut.core.base.errors import ClusterError, InputError, TooLargeError, WarmcutError
from warmcut.core.base.threads import using_threads

Future: TypeAlias = Any
"""The future of a value that stays on a worker. A task that is given one receives the value."""

# A block takes about 100 bytes for each of its edge rows while it is built, which should be no
# more than a third of a worker's memory. Offsets within a block must fit in 32 bits.
_MEMORY_PER_ROW = 300
_MOST_ROWS = 1 << 28
# A smaller block takes less time to work through than to schedule.
_FEWEST_ROWS = 1 << 16
_POLL_SECONDS = 1.0
_FETCH_SECONDS = 30.0


def setting(name: str, default: int) -> int:
    """The whole number `warmcut.<name>` of Dask's configuration."""
    value: int = dask.config.get(f"warmcut.{name}", default)
    check_integer(f"the Dask setting warmcut.{name}", value, least=1)
    return value


class Workers:
    """Block b lives with worker b, counting round, for as long as that worker does."""

    def __init__(self) -> None:
        self.client = _current_client()
        self._patience = parse_timedelta(dask.config.get("warmcut.patience", "60s"))
        self._homes: list[str] = []

    def block_count(self, rows: int) -> int:
        """Settle on the workers that are here now, and say how many blocks suit them."""
        workers = self._census()
        self._homes = sorted(workers)
        limits = [worker["memory_limit"] // _MEMORY_PER_ROW for worker in workers.values()]
        needed = -(-rows // min([_MOST_ROWS, *filter(None, limits)]))
        even = -(-needed // max(len(workers), 1)) * len(workers)
        return setting("blocks", max(1, needed, min(even, max(2, rows // _FEWEST_ROWS))))

    def run(self, function: Callable[..., Any], *args: Any, at: int | None = 0) -> Future:
        """Start `function(*args)` at the home of block `at`, or with None where its input is."""
        home = [self._homes[at % len(self._homes)]] if self._homes and at is not None else None
        key = f"{function.__name__.strip('_')}-{uuid4().hex}"
        return self.client.submit(
            on_worker, function, *args, key=key, workers=home, allow_other_workers=home is not None
        )

    def lend(self, array: Future, at: int, blocks: int) -> list[Future]:
        """For each block, a loan of the array that block `at` owns.

        Workers keep what they fetch until its name is dropped, so loans have names of their own.
        Borrowers lend on in their turn, or the owner's link would carry every copy.
        """
        if blocks <= 2:
            return [array] * blocks  # with one visitor, there is no other to make room for
        homes = max(1, min(len(self._homes), blocks))
        loans = [self.run(np.asarray, array, at=at)]
        while 2 * len(loans) < homes:
            onward = enumerate(loans, at + len(loans))
            loans += [self.run(np.asarray, loan, at=place % homes) for place, loan in onward]
        return [loans[(block - at) % homes % len(loans)] for block in range(blocks)]

    def fetch(self, held: Future) -> Any:
        """Bring a value, or a list of them, to the client."""
        gather, seconds = partial(self.client.gather, held, asynchronous=True), _FETCH_SECONDS
        while True:
            self.wait(held if isinstance(held, list) else [held])
            # The last worker may die between the two, and then only `wait` would notice.
            with suppress(TimeoutError):
                return self.client.sync(gather, callback_timeout=seconds)
            seconds *= 2

    def ask(self, function: Callable[..., Any], *args: Any) -> Any:
        """Run `function(*args)` on a worker, and bring its result to the client."""
        return self.fetch(self.run(function, *args))

    def wait(self, held: Sequence[Future]) -> None:
        """Wait for tasks to end, and raise the error of the first that failed."""
        healthy_at = time.monotonic()
        for future in held:
            while not self._ends_soon(future):
                # Dask itself would wait for ever for a worker to join, or to free its memory.
                if (fault := self._fault()) is None:
                    healthy_at = time.monotonic()
                elif time.monotonic() - healthy_at > self._patience:
                    raise fault

    def _ends_soon(self, future: Future) -> bool:
        try:
            if self.client.status != "running":
                raise CancelledError
            error = future.exception(timeout=_POLL_SECONDS)
            if future.cancelled():
                raise CancelledError
        except TimeoutError:
            return False
        except CancelledError as cause:
            raise ClusterError(
                "the Dask cluster no longer holds this run: its client was closed, or its "
                "scheduler was lost or restarted"
            ) from cause
        if isinstance(error, distributed.KilledWorker):
            raise ClusterError(
                "Dask workers died again and again on one task, most likely for lack of memory: "
                "give each more, or add workers"
            ) from error
        if error is not None:
            raise error
        return True

    def _fault(self) -> WarmcutError | None:
        workers = self._census()
        if not workers:
            return ClusterError(f"the Dask cluster has had no workers for {self._patience:g} s")
        for address in self._homes or workers:
            if address in workers and workers[address]["status"] == "paused":
                return TooLargeError(
                    f"the Dask worker {address} has been out of memory for {self._patience:g} s: "
                    "give each worker more, or add workers"
                )
        return None

    def _census(self) -> dict[str, Any]:
        try:
            return dict(self.client.scheduler_info(n_workers=-1)["workers"])
        except OSError as cause:
            raise ClusterError("the Dask scheduler does not answer") from cause


def _current_client() -> Any:
    with suppress(ValueError):
        if (client := distributed.get_client()).status == "running":
            return client
    raise InputError(
        "a Dask DataFrame is clustered on a Dask cluster, and there is no client: create a "
        "distributed.Client first, or pass edges.compute() to cluster it in this process"
    )


def on_worker(function: Callable[..., Any], *args: Any) -> Any:
    """Call `function` with no more threads than the worker was given."""
    with using_threads(distributed.get_worker().state.nthreads):
        return function(*args)
