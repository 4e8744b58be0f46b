"""A second home for the labels, such as a database, that catches up at its own pace."""

import threading
from collections.abc import Callable, Hashable, Mapping
from itertools import islice
from typing import Protocol, Self

from warmcut.streaming.service.controls import backoff
from warmcut.streaming.service.kafka.publisher import Update
from warmcut.streaming.service.logs import log

_CHUNK = 10_000
_IDLE_SECONDS = 2.0
_CLOSING_SECONDS = 5.0


class LabelSink(Protocol):
    def write(self, labels: Mapping[Hashable, int | None]) -> None:
        """Store each node's cluster, or None if it is gone. It is repeated after an error.

        While nothing changes it is called now and then with no labels, so that it can catch up.
        """

    def close(self) -> None: ...


class Follower:
    """Feeds a sink on a thread. Only a node's newest label waits, so the queue has a bound."""

    def __init__(self, sink: LabelSink) -> None:
        self._sink = sink
        self._waiting: dict[Hashable, int | None] = {}
        self._changed = threading.Condition()
        self._closing = threading.Event()
        self._writing = threading.Lock()
        self._has_begun = False
        self.may_write: Callable[[], bool] = lambda: True
        """While it says no, what is offered is dropped."""
        self._thread = threading.Thread(target=self._follow, name="follower", daemon=True)

    def __enter__(self) -> Self:
        self._thread.start()
        return self

    def __exit__(self, *_: object) -> None:
        """What is not written in a few seconds is left to the next start, which offers it all."""
        with self._changed:
            self._closing.set()
            self._changed.notify()
        self._thread.join(_CLOSING_SECONDS)

    def offer(self, update: Update) -> None:
        with self._changed:
            self._has_begun = True
            self._waiting |= dict.fromkeys(update.gone)
            self._waiting |= {label.node: label.cluster for label in update.labels}
            self._changed.notify()

    def await_write(self) -> None:
        """Wait a few seconds for a write that is under way."""
        if self._writing.acquire(timeout=_CLOSING_SECONDS):
            self._writing.release()

    def _follow(self) -> None:
        pauses = backoff()
        while (chunk := self._take()) or not self._closing.is_set():
            try:
                with self._writing:
                    if self._has_begun and self.may_write():
                        self._sink.write(chunk)
                pauses = backoff()
            except Exception as error:
                self._put_back(chunk)
                pause = next(pauses)
                log.warning("cannot write labels: %s; trying again in %.1f s", error, pause)
                if self._closing.wait(pause):
                    break
        self._sink.close()

    def _take(self) -> dict[Hashable, int | None]:
        with self._changed:
            self._changed.wait_for(lambda: self._waiting or self._closing.is_set(), _IDLE_SECONDS)
            nodes = list(islice(self._waiting, _CHUNK))
            return {node: self._waiting.pop(node) for node in nodes}

    def _put_back(self, chunk: dict[Hashable, int | None]) -> None:
        with self._changed:
            for node, cluster in chunk.items():
                self._waiting.setdefault(node, cluster)
