"""Arrays that grow in place, and named tuples of columns."""

from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

Array = TypeVar("Array", bound=NDArray[Any])
Columns = TypeVar("Columns", bound=tuple[NDArray[Any], ...])  # a named tuple

_CACHE_LINE = 64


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
        buffer = np.zeros(size + size // 2 + _CACHE_LINE, np.uint8)
    longer: Any = np.ndarray(shape, array.dtype, buffer, -buffer.ctypes.data % _CACHE_LINE)
    if buffer is not array.base:
        longer[: len(array)] = array
    if fill:
        longer[len(array) :] = fill
    return longer  # type: ignore[no-any-return]


def copied(array: Array) -> Array:
    """A copy that `grown` can extend."""
    copy: Any = grown(np.empty((0, *array.shape[1:]), array.dtype), len(array))
    copy[:] = array
    return copy  # type: ignore[no-any-return]


def joined(parts: list[Columns]) -> Columns:
    """The rows of all `parts`, in order."""
    if len(parts) == 1:
        return parts[0]
    return type(parts[0])(*map(np.concatenate, zip(*parts, strict=True)))


def selected(columns: Columns, rows: Any) -> Columns:
    return type(columns)(*(column[rows] for column in columns))
