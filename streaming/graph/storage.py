"""Arrays that grow in place, and objects whose whole state can be copied out and put back."""

from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

Array = TypeVar("Array", bound=NDArray[Any])
Columns = TypeVar("Columns", bound=tuple[NDArray[Any], ...])  # a named tuple
State = dict[str, Any]  # arrays and JSON values, by dotted name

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


def joined(parts: list[Columns]) -> Columns:
    """The rows of all `parts`, in order."""
    if len(parts) == 1:
        return parts[0]
    return type(parts[0])(*map(np.concatenate, zip(*parts, strict=True)))


def selected(columns: Columns, rows: Any) -> Columns:
    return type(columns)(*(column[rows] for column in columns))


class Stored:
    """An object whose public attributes are its state: arrays, JSON values and other `Stored`.

    Private attributes are caches and links, which its constructor makes anew.
    """

    def state(self) -> State:
        """A copy, which later changes leave alone."""
        state: State = {}
        for name, value in self._attributes().items():
            if isinstance(value, Stored):
                state |= {f"{name}.{key}": part for key, part in value.state().items()}
            else:
                state[name] = _copy(value)
        return state

    def set_state(self, state: State) -> None:
        for name, value in self._attributes().items():
            if isinstance(value, Stored):
                value.set_state(section(state, name))
            else:
                setattr(self, name, _copy(state[name]))

    def _attributes(self) -> State:
        return {name: value for name, value in vars(self).items() if not name.startswith("_")}


def section(state: State, name: str) -> State:
    """The part of `state` that is filed under `name`."""
    prefix = f"{name}."
    return {key[len(prefix) :]: value for key, value in state.items() if key.startswith(prefix)}


def _copy(value: Any) -> Any:
    if isinstance(value, np.ndarray):
        copy = grown(np.empty((0, *value.shape[1:]), value.dtype), len(value))
        copy[:] = value
        return copy
    return value.copy() if isinstance(value, list | dict) else value
