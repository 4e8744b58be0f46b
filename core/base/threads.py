"""How kernels are spread over threads.

Kernels release the GIL and run on a thread pool. Unlike numba's `prange`, that neither
stalls when another process holds a core nor breaks under concurrent callers.
"""

import os
from collections import deque
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cache
from typing import Any, TypeVar

import numba

Result = TypeVar("Result")


# Enough work in a block to hide the cost of handing it to a thread, in edges visited.
_BLOCK_WORK = 1 << 16
_MOST_BLOCKS = 32


_thread_limit: ContextVar[int | None] = ContextVar("thread_limit", default=None)


def thread_count() -> int:
    """The cores that this process may use, or NUMBA_NUM_THREADS when that is set."""
    cores = int(numba.config.NUMBA_NUM_THREADS)
    return min(cores, _thread_limit.get() or cores)


@contextmanager
def using_threads(most: int) -> Iterator[None]:
    """Keep the enclosed work to a share of the cores, where other processes own the rest."""
    token = _thread_limit.set(most)
    try:
        yield
    finally:
        _thread_limit.reset(token)


@cache
def _pool(process: int, threads: int) -> ThreadPoolExecutor:
    # Threads do not survive a fork, so each process has a pool of its own.
    return ThreadPoolExecutor(threads, thread_name_prefix=f"warmcut-{process}")


def over_blocks(task: Callable[..., Result], count: int, work: int, *args: Any) -> list[Result]:
    """Call `task(first, last, *args)` on blocks that cover range(count), in parallel.

    `work` is the whole job's cost, in edges visited. The blocks depend on `count` and `work`
    alone and the results come back in order, so no outcome depends on the number of threads.
    """
    blocks = max(1, min(work // _BLOCK_WORK, _MOST_BLOCKS, count))
    if blocks == 1:
        return [task(0, count, *args)]
    waiting, results = deque(range(blocks)), {}

    def drain() -> None:
        while True:
            try:
                block = waiting.popleft()
            except IndexError:
                return
            results[block] = task(count * block // blocks, count * (block + 1) // blocks, *args)

    # The caller works too, so a helper that wakes late, or not at all, delays nothing.
    threads = thread_count()
    helpers = [_pool(os.getpid(), threads).submit(drain) for _ in range(min(threads, blocks) - 1)]
    try:
        drain()
    finally:
        waiting.clear()
        for helper in helpers:
            if not helper.cancel():
                helper.result()
    return [results[block] for block in range(blocks)]
