"""Arrays that grow in place, logs of nodes, and named tuples of columns."""

import mmap
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from warmcut.core.base.arrays import Indices

Array = TypeVar("Array", bound=NDArray[Any])
Columns = TypeVar("Columns", bound=tuple[NDArray[Any], ...])  # a named tuple

_CACHE_LINE = 64
# An array of this size reserves addresses for this much growth. They take no memory until used.
_LARGE, _RESERVE, _MOST_RESERVED = 1 << 20, 512, 1 << 32
_HUGE_PAGES_FROM = 1 << 22
_OVERCOMMIT = Path("/proc/sys/vm/overcommit_memory")
# What an array's header takes, in nodes.
_OVERHEAD = 32


def grown(array: Array, length: int, fill: int = 0) -> Array:
    """`array` with at least `length` rows, the new ones holding `fill`, in amortised O(new rows).

    The result is the front of a larger buffer of bytes, which the next call grows into.
    """
    if length <= len(array):
        return array
    shape = (length, *array.shape[1:])
    size = length * array.itemsize * (shape[1] if array.ndim == 2 else 1)
    buffer = array.base
    if buffer is None or buffer.dtype != np.uint8 or len(buffer) < size + _CACHE_LINE:
        buffer = _buffer(size)
    longer: Any = np.ndarray(shape, array.dtype, buffer, -buffer.ctypes.data % _CACHE_LINE)
    if buffer is not array.base:
        longer[: len(array)] = array
    if fill:
        longer[len(array) :] = fill
    return longer  # type: ignore[no-any-return]


def _buffer(size: int) -> NDArray[np.uint8]:
    """Zeros to grow into. Where addresses are free, so many that a large array never moves."""
    least = size + size // 2 + _CACHE_LINE
    if size >= _LARGE and addresses_are_free():
        with suppress(OSError):  # more than the machine has
            pages = mmap.mmap(
                -1, max(least, min(size * _RESERVE, _MOST_RESERVED)), mmap.MAP_PRIVATE
            )
            first = 0 if size >= _HUGE_PAGES_FROM else _HUGE_PAGES_FROM
            with suppress(OSError):  # a kernel without them
                pages.madvise(mmap.MADV_HUGEPAGE, first)
            return np.frombuffer(pages, np.uint8)
    return np.zeros(least, np.uint8)


def addresses_are_free() -> bool:
    """Whether this is Linux, with no limit on memory that is reserved but not used."""
    if not _OVERCOMMIT.exists() or _OVERCOMMIT.read_text().strip() == "2":
        return False
    from resource import RLIM_INFINITY, RLIMIT_AS, RLIMIT_DATA, getrlimit

    return getrlimit(RLIMIT_AS)[0] == getrlimit(RLIMIT_DATA)[0] == RLIM_INFINITY


def copied(array: Array) -> Array:
    """A copy that `grown` can extend."""
    copy: Any = grown(np.empty((0, *array.shape[1:]), array.dtype), len(array))
    copy[:] = array
    return copy  # type: ignore[no-any-return]


class NodeLog:
    """The nodes that are worth a look. At first that is all of them, and so it is again once the
    log has grown as long as that. It is never saved, so its readers must check each node."""

    def __init__(self, slots: Callable[[], int]) -> None:
        self._slots = slots
        self._parts: list[Indices] | None = None
        self._length = 0

    def add(self, *nodes: Indices) -> None:
        if self._parts is not None:
            self._parts += nodes
            self._length += sum(map(len, nodes)) + _OVERHEAD
            if 16 * self._length > self._slots() + 16 * 1024:
                self._parts = None

    def nodes(self) -> Indices:
        """In ascending order."""
        if self._parts is None:
            return np.arange(self._slots(), dtype=np.int32)
        nodes = np.sort(np.concatenate([np.full(1, -1, np.int32), *self._parts]))
        return np.asarray(nodes[1:][nodes[1:] != nodes[:-1]])

    def clear(self) -> None:
        self._parts, self._length = [], 0

    def take(self) -> Indices:
        nodes = self.nodes()
        self.clear()
        return nodes


def joined(parts: list[Columns]) -> Columns:
    """The rows of all `parts`, in order."""
    if len(parts) == 1:
        return parts[0]
    return type(parts[0])(*map(np.concatenate, zip(*parts, strict=True)))


def selected(columns: Columns, rows: Any) -> Columns:
    return type(columns)(*(column[rows] for column in columns))
