"""Batches of rows, checked before anything is changed."""

from dataclasses import dataclass
from datetime import date
from functools import cache
from numbers import Real
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from warmcut.adapters.arrow import to_numpy
from warmcut.adapters.columns import RowError, checked_weights, id_column, take, time_column, unwrap
from warmcut.adapters.edges import INSERT, missing_ends, operation
from warmcut.core.base.arrays import Floats
from warmcut.core.base.errors import InputError
from warmcut.core.base.memory import require_memory
from warmcut.streaming.graph.clock import check_seconds
from warmcut.streaming.graph.ids import MISSING, TEXT, Ids
from warmcut.streaming.graph.settings import LiveSettings

# Beside the operations of `adapters.edges`: a row that has been left out, and a late one that
# ends the edge with its id.
SKIP, SUPERSEDE = 3, 4
Operations = NDArray[np.uint8]

# Volumes are multiplied by each other, and must stay finite however long a stream runs.
LARGEST_WEIGHT = 1e100
# The peak memory that a row takes while it is read.
_ROW_BYTES = 100


@dataclass(frozen=True)
class Batch:
    """Rows that apply in order, made by `LiveClustering.batch`. NaN is a number not given."""

    source: Ids
    target: Ids
    weight: Floats
    time: Floats | None
    id: Ids | None
    op: Operations
    settings: LiveSettings  # that it was checked under
    clock: float = np.nan  # that its times were checked against

    def __len__(self) -> int:
        return len(self.op)

    def take(self, rows: NDArray[np.int64]) -> "Batch":
        ends = self.source.take(rows), self.target.take(rows)
        time = None if self.time is None else self.time[rows]
        edge = None if self.id is None else self.id.take(rows)
        return Batch(*ends, self.weight[rows], time, edge, self.op[rows], self.settings, self.clock)


class BatchReader:
    """Reads columns of one length, in which any value may be absent."""

    def __init__(self, columns: dict[str, Any], settings: LiveSettings) -> None:
        self._single = {name: value for name, value in columns.items() if _is_single(name, value)}
        self._columns = {
            name: unwrap(values, name)
            for name, values in columns.items()
            if values is not None and name not in self._single
        }
        self._settings = settings
        lengths = {name: len(values) for name, values in self._columns.items()}
        if not {"source", "target", "id"} & lengths.keys():
            raise InputError("a batch needs the columns source and target, or id to delete by")
        if len(set(lengths.values())) > 1:
            found = ", ".join(f"{name} has {length}" for name, length in lengths.items())
            raise InputError(f"the columns differ in length: {found}")
        self._count = max(lengths.values())
        require_memory(self._count * _ROW_BYTES, f"a batch of {self._count:,} rows")

    def read(self, types: tuple[str, str] | None, *, needs_weight: bool = False) -> Batch:
        source_type, target_type = types or (None, None)
        source, target = self._ids("source", source_type), self._ids("target", target_type)
        weight, op = self._weights(optional=not needs_weight), self._operations()
        weight[np.isnan(weight) & (op == INSERT)] = 1
        batch = Batch(source, target, weight, self._times(), self._edge_ids(), op, self._settings)
        _check_rows(batch)
        return batch

    def _ids(self, name: str, node_type: str | None) -> Ids:
        values, rows = _given(
            self._columns[name] if name in self._columns else pa.nulls(self._count)
        )
        try:
            ids = Ids.of(id_column(values, name), node_type, self._settings.text_ids)
        except RowError as error:
            raise RowError(
                error.row if rows is None else int(rows[error.row]), error.problem
            ) from None
        return ids if rows is None else ids.spread(rows, self._count)

    def _edge_ids(self) -> Ids | None:
        """Empty text is no id, as in a file: or else all such rows would replace each other."""
        if "id" not in self._columns:
            return None
        ids = self._ids("id", None)
        ids.entries[(ids.entries["form"] == TEXT) & (ids.entries["length"] == 0)] = 0
        return ids

    def _numbers(self, name: str) -> Any:
        """The column `name`, or a column of the one value that stands for all rows, or None."""
        return (
            [self._single[name]]
            if name in self._single and self._count
            else self._columns.get(name)
        )

    def _weights(self, optional: bool) -> Floats:
        def edge(row: int) -> str:
            ends = [name for name in ("source", "target", "id") if name in self._columns][:2]
            return f"({', '.join(repr(take(self._columns[name], [row])[0]) for name in ends)})"

        weights = np.full(self._count, np.nan)
        if (values := self._numbers("weight")) is not None:
            weights[:] = checked_weights(values, len(values), edge, optional=optional)
            if (heavy := weights > LARGEST_WEIGHT).any():
                row = int(heavy.argmax())
                raise RowError(
                    row, f"edge {edge(row)} weighs more than the limit, {LARGEST_WEIGHT}"
                )
        return weights

    def _times(self) -> Floats | None:
        if (values := self._numbers("time")) is None:
            return None
        times = time_column(values, optional=True)
        if self._settings.window_in_seconds:
            check_seconds(times, "window")
        return np.full(self._count, times)

    def _operations(self) -> Operations:
        values = self._columns.get("op", [self._single.get("op")])
        if isinstance(values, pa.Array) and values.type != pa.null():
            encoded = values.dictionary_encode(null_encoding="encode")
            names, places = encoded.dictionary.to_pylist(), to_numpy(encoded.indices)
        else:
            names = values if isinstance(values, list) else values.tolist()
            places = np.arange(len(names))
        is_text = set(map(type, names)) <= {str, type(None)}  # which can be looked up once each
        codes = list(map(cache(operation) if is_text else operation, names))
        if None in codes:
            place = codes.index(None)
            problem = (
                f"the op {names[place]!r:.40} is none of insert, upsert, delete and delete_node"
            )
            raise RowError(int(np.argmax(places == place)), problem)
        return np.full(self._count, np.array(codes, np.uint8).take(places.astype(np.intp)))


def _is_single(name: str, value: Any) -> bool:
    """Whether `value` is one weight, time or operation for all rows."""
    return name in ("weight", "time", "op") and isinstance(value, Real | str | date | np.datetime64)


def _given(values: Any) -> tuple[Any, NDArray[np.int64] | None]:
    """The values that are not null, and their rows unless that is all of them."""
    if isinstance(values, pa.Array) and values.null_count:
        return values.drop_null(), np.flatnonzero(to_numpy(values.is_valid()))
    if isinstance(values, list) and type(None) in set(map(type, values)):
        rows = [row for row, value in enumerate(values) if value is not None]
        return [values[row] for row in rows], np.array(rows, np.int64)
    return values, None


def _check_rows(batch: Batch) -> None:
    given = (
        ids is not None and ids.entries["form"] != MISSING
        for ids in (batch.source, batch.target, batch.id)
    )
    faults = missing_ends(batch.op, *given)
    if batch.settings.window is not None:
        untimed = batch.time is None or np.isnan(batch.time)
        faults["the time is missing, and a window needs it"] = untimed & (batch.op == INSERT)
    if found := [(int(rows.argmax()), fault) for fault, rows in faults.items() if rows.any()]:
        raise RowError(*min(found))
