"""What counts as an id, a weight and a time: one rule for every entry point.

Errors count rows from 0, as Python does.
"""

import array
import math
import re
from collections.abc import Callable, Hashable, Iterable, Mapping, Set
from datetime import date
from numbers import Real
from typing import Any, TypeAlias

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from warmcut.adapters.arrow import (
    contiguous,
    first_true,
    from_numpy,
    from_strings,
    is_text,
    to_numpy,
)
from warmcut.adapters.options import is_missing
from warmcut.adapters.times import UNITS, iso_dates, unix_seconds
from warmcut.core.base.arrays import Flags, Floats
from warmcut.core.base.errors import InputError

Column: TypeAlias = "NDArray[np.int64] | pa.Array | list[Any]"
"""Checked ids: 64-bit integers, another Arrow type (text is `large_string`), or Python objects."""

_INT64 = np.iinfo(np.int64)


class RowError(InputError):
    """A value that cannot be used. A file reader turns its row into a line number."""

    def __init__(self, row: int, *problem: object) -> None:
        super().__init__(row, *problem)
        self.row, self.problem = row, InputError(*problem)

    @property
    def parts(self) -> tuple[object, ...]:
        return f"row {self.row}: ", self.problem


class WeightError(RowError):
    """A weight that cannot be used."""


def id_column(values: Any, name: str = "node") -> Column:
    """Check a column of ids. Floats that are all whole, as pandas makes them, become integers."""
    values = unwrap(values, name)
    if isinstance(values, list):
        return _object_ids(values, name)
    if isinstance(values, np.ndarray):
        return _number_ids(values, name)
    if values.null_count:
        raise RowError(first_true(values.is_null()), f"the {name} is missing")
    if len(values) == 0:
        return np.empty(0, np.int64)
    if pa.types.is_integer(values.type) or pa.types.is_floating(values.type):
        return _number_ids(to_numpy(values), name)
    if pa.types.is_decimal(values.type) and values.type.scale == 0:
        return [int(value) for value in values.to_pylist()]
    if is_text(values.type) or values.type in (pa.binary(), pa.large_binary()):
        return values
    return _object_ids(values.to_pylist(), name)


def weight_column(values: Any, source: Column, target: Column, *, optional: bool = False) -> Floats:
    """Check the weights of the edges `source[i]`–`target[i]`. If `optional`, a null gives NaN."""
    if isinstance(values, Real):
        values = [values] * len(source)

    def edge(row: int) -> str:
        return f"({take(source, [row])[0]!r}, {take(target, [row])[0]!r})"

    return checked_weights(values, len(source), edge, optional=optional)


def checked_weights(
    values: Any, count: int, edge: Callable[[int], str], *, optional: bool = False
) -> Floats:
    """`count` weights as floats; `edge(row)` names the edge of one that is refused."""
    values = unwrap(values, "weight")
    if len(values) != count:
        raise InputError(f"there are {count} edges but {len(values)} weights")
    weights = _floats(values)
    row = _first_refused(values, (weights >= 0) & (weights < math.inf), optional)
    if row is not None:
        value = take(values, [row])[0]
        found = "no weight (it is missing)" if value is None else f"the weight {value!r}"
        found += ", which is text" * isinstance(value, str)
        rule = "a weight must be a finite number that is not negative"
        raise WeightError(row, f"edge {edge(row)} has {found}; {rule}")
    return weights


def time_column(values: Any, *, optional: bool = False) -> Floats:
    """Numbers as they are; timestamps, dates and ISO 8601 text as Unix seconds (UTC if naive)."""
    values = unwrap(values, "time")
    if isinstance(values, pa.Array):
        values = _arrow_times(values)
    if isinstance(values, list):
        times = _floats([_seconds(value) for value in iso_dates(values)])
    else:
        times = _floats(values)
    row = _first_refused(values, np.isfinite(times), optional)
    if row is not None:
        value = take(values, [row])[0]
        found = "is missing" if value is None else f"{value!r} is not a number or an ISO 8601 date"
        unclear = re.match(r"\d\d?[-/]\d\d?[-/]", str(value))
        advice = "; its day could be its month, so write it as 2025-01-23" if unclear else ""
        raise RowError(row, f"the time {found}{advice}")
    return times


def as_list(column: Column) -> list[Any]:
    if isinstance(column, list):
        return column
    return list(column.tolist())


def take(column: Column, positions: Any) -> list[Any]:
    """The values at `positions`, as Python objects."""
    if isinstance(column, list):
        return [column[position] for position in positions]
    positions = np.asarray(positions, np.int64)
    is_numpy = isinstance(column, np.ndarray)
    return as_list(column[positions] if is_numpy else column.take(from_numpy(positions)))


def compact(column: Column) -> Column:
    """A list as an array, if it holds only 64-bit integers or only text."""
    if not isinstance(column, list):
        return column
    kinds = set(map(type, column))
    if all(kind is int or issubclass(kind, np.integer) for kind in kinds):
        if not column or _INT64.min <= min(column) <= max(column) <= _INT64.max:
            return np.array(column, np.int64)
    elif kinds == {str}:
        return from_strings(column)
    return column


def column_to_arrow(column: Column) -> pa.Array:
    """Ids as an Arrow array. Those that no one Arrow type holds become text."""
    column = compact(column)
    if isinstance(column, np.ndarray):
        return from_numpy(column)
    if not isinstance(column, list):
        return column
    if len(set(map(type, column))) == 1 and not isinstance(column[0], tuple | frozenset):
        try:
            return pa.array(column, pa.uint64() if type(column[0]) is int else None)
        except (pa.ArrowException, OverflowError):
            pass
    return from_strings([str(value) for value in column])


def unwrap(values: Any, name: str) -> Any:
    """Any kind of column as a list, a numeric NumPy array or a plain Arrow array."""
    if isinstance(values, list):
        return values
    if isinstance(values, pa.Array | pa.ChunkedArray):
        return _plain(values)
    if isinstance(values, np.ndarray):
        return _unwrap_numpy(values, name)
    if getattr(getattr(values, "dtype", None), "type", None) is np.object_:
        return list(values)  # Arrow would turn pandas' tuples into lists, and coerce mixed types
    # A Series of pandas 2 has neither method, though Arrow reads it, with NaN and NaT as null.
    if any(hasattr(values, name) for name in ("__arrow_c_stream__", "__arrow_array__", "iloc")):
        try:
            exported = hasattr(values, "__arrow_c_stream__")
            return _plain(pa.chunked_array(values) if exported else pa.array(values))
        except (pa.ArrowException, OverflowError):
            return list(values)  # categories of mixed types, say
    if isinstance(values, str | bytes | Mapping | Set) or not isinstance(values, Iterable):
        raise InputError(f"the {name} column must be a list or an array, not {values!r:.60}")
    return _unwrap_numpy(np.asarray(values), name) if hasattr(values, "__array__") else list(values)


def _unwrap_numpy(values: NDArray[Any], name: str) -> Any:
    if values.ndim != 1:
        raise InputError(f"the {name} column must have one dimension, not shape {values.shape}")
    if np.ma.is_masked(values):
        return values.tolist()
    if values.dtype.kind == "M":
        return pa.array(values.astype("datetime64[us]"))
    return np.asarray(values) if values.dtype.kind in "iuf" else values.tolist()


def _plain(values: pa.Array | pa.ChunkedArray) -> pa.Array:
    """One array, without dictionaries or views, and with room for over 2 GB of text."""
    if pa.types.is_dictionary(values.type):
        kind = pa.large_string() if is_text(values.type.value_type) else values.type.value_type
        chunks = values.chunks if isinstance(values, pa.ChunkedArray) else [values]
        decoded = [chunk.dictionary.cast(kind).take(chunk.indices) for chunk in chunks]
        values = pa.chunked_array(decoded, kind)
    elif is_text(values.type) and values.type != pa.large_string():
        values = values.cast(pa.large_string())
    elif values.type in (pa.binary(), pa.binary_view()):
        values = values.cast(pa.large_binary())
    return contiguous(values)


def _object_ids(values: list[Any], name: str) -> list[Any]:
    if set(map(type, values)) <= {int, str}:
        return values
    return [_object_id(value, row, name) for row, value in enumerate(values)]


def _object_id(value: Any, row: int, name: str) -> Hashable:
    if isinstance(value, np.generic):
        value = value.item()
    try:
        hash(value)
    except TypeError:
        raise RowError(row, f"the {name} {value!r:.60} is not hashable, so it is no id") from None
    if is_missing(value):
        raise RowError(row, f"the {name} is missing")
    hashable: Hashable = value
    return hashable


def _number_ids(values: NDArray[Any], name: str) -> Column:
    if values.dtype == np.uint64 and values.max(initial=0) > _INT64.max:
        return from_numpy(values)
    if values.dtype.kind == "f":
        if np.isnan(values).any():
            raise RowError(int(np.isnan(values).argmax()), f"the {name} is missing")
        inexact = np.abs(values) >= 2.0 ** (np.finfo(values.dtype).nmant + 1)
        if inexact.any():
            row = int(inexact.argmax())
            problem = f"the {name} {values[row]} is a float too large to tell ids apart"
            raise RowError(row, f"{problem}; load the ids as integers or text")
        if (values != np.rint(values)).any():
            return list(values.tolist())
    return np.ascontiguousarray(values, np.int64)


def _first_refused(values: Any, valid: Flags, optional: bool) -> int | None:
    if valid.all():
        return None
    if optional and isinstance(values, pa.Array):
        valid = valid | to_numpy(values.is_null())
    elif optional and isinstance(values, list):
        valid = valid | np.array([value is None for value in values])
    return None if valid.all() else int(valid.argmin())


def _floats(values: Any) -> Floats:
    """An unwrapped column as floats, with NaN for whatever is not a number."""
    if isinstance(values, np.ndarray):
        return np.ascontiguousarray(values, np.float64)
    if isinstance(values, pa.Array):
        kinds = pa.types.is_integer, pa.types.is_floating, pa.types.is_decimal, pa.types.is_boolean
        if not any(is_kind(values.type) for is_kind in kinds):
            return np.full(len(values), np.nan)
        values = values.cast(pa.float64(), safe=False)
        if values.null_count:
            return np.where(to_numpy(values.is_null()), np.nan, to_numpy(values))
        return to_numpy(values)
    try:
        return np.frombuffer(array.array("d", values))  # unlike NumPy, this refuses text
    except (TypeError, ValueError, OverflowError):
        return np.array([value if type(value) is float else _float(value) for value in values])


def _float(value: Any) -> float:
    try:
        return float(array.array("d", [value])[0])
    except (TypeError, ValueError, OverflowError):
        return math.nan


def _arrow_times(values: pa.Array) -> Any:
    if is_text(values.type):
        for kind in pa.float64(), pa.timestamp("us"), pa.timestamp("us", "UTC"):
            try:
                return _arrow_times(values.cast(kind))
            except pa.ArrowInvalid:
                continue
        return values.to_pylist()
    if pa.types.is_date(values.type):
        values = values.cast(pa.timestamp("s"))
    if pa.types.is_timestamp(values.type):
        seconds = _floats(values.cast(pa.int64())) / UNITS[values.type.unit]
        return pa.array(seconds, from_pandas=True) if values.null_count else seconds
    return values


def _seconds(value: Any) -> Any:
    """A date as Unix seconds, and anything else as it is."""
    if isinstance(value, np.datetime64):
        return (value - np.datetime64(0, "s")) / np.timedelta64(1, "s")
    seconds = unix_seconds(value) if isinstance(value, str | date) else None
    return value if seconds is None else seconds
