"""Run a table of timed edges through a live graph, with no broker."""

import math
import os
from collections.abc import Hashable, Iterable, Iterator
from datetime import timedelta
from numbers import Real
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from warmcut.adapters.arrow import from_numpy
from warmcut.adapters.columns import RowError, column_to_arrow, take, unwrap
from warmcut.adapters.times import duration
from warmcut.core.base.arrays import Floats, Offsets
from warmcut.core.base.errors import InputError
from warmcut.core.base.memory import require_memory
from warmcut.core.base.progress import report, reporting_to
from warmcut.streaming.graph.batch import BatchReader, table_columns
from warmcut.streaming.labels.overlap import Event
from warmcut.streaming.live import LiveClustering

_DEFAULT_STEPS = 20
_HISTORY_ROW_BYTES = 24


class Replay(NamedTuple):
    """`history` has a row (node, time, cluster) for each node at each re-clustering."""

    history: pa.Table
    events: list[Event]


def replay(
    edges: Any,
    time: str = "time",
    every: float | timedelta | None = None,
    window: float | timedelta | None = None,
    *,
    k: int | None = None,
    seed: int = 0,
    source: str | None = None,
    target: str | None = None,
    weight: str | None = "weight",
    repeats: str = "sum",
    source_type: str | None = None,
    target_type: str | None = None,
    ignore_nodes: Iterable[Hashable] = (),
    max_degree: int | None = None,
    resolution: float = 1.0,
) -> Replay:
    """Apply the rows of a table or file in time order, and re-cluster after each span `every`.

    Spans count from the first row, and those without rows are skipped. By default there are 20.
    Each re-clustering is dated by its latest row. `time`, `source`, `target` and `weight` name
    columns, and the other arguments are those of `LiveClustering`.

    >>> edges = {"source": list("abcxyz"), "target": list("bcayzx"), "time": [1, 1, 1, 2, 2, 2]}
    >>> [(event["type"], event["time"]) for event in replay(edges, every=1).events]
    [('birth', 1), ('epoch', 1), ('birth', 2), ('epoch', 2)]
    """
    if not isinstance(time, Hashable):
        raise InputError("time must be the name of a column, not its values")
    named_time = None if time == "time" else time  # the default also finds `timestamp`
    if isinstance(edges, str | os.PathLike):
        from warmcut.adapters.files.options import FileOptions
        from warmcut.adapters.files.read import read_edges

        edges = read_edges(edges, FileOptions(source, target, weight, named_time))
        source, target, weight, named_time = None, None, "weight", None
    columns = table_columns(edges, source, target, weight, named_time)
    if "time" not in columns:
        raise InputError("there is no column 'time': name the one that holds the times with time=")
    live = LiveClustering(
        k,
        seed,
        window=window,
        repeats=repeats,
        source_type=source_type,
        target_type=target_type,
        ignore_nodes=ignore_nodes,
        max_degree=max_degree,
        resolution=resolution,
    )
    return _run(live, columns, every)


def _run(live: LiveClustering, columns: dict[str, Any], every: float | timedelta | None) -> Replay:
    """Replay `columns`, named as the arguments of `LiveClustering.batch`, through `live`."""
    batch = BatchReader(columns, live.settings).read(
        live.settings.types, needs_weight="op" not in columns
    )
    assert batch.time is not None
    if np.isnan(batch.time).any():
        raise RowError(int(np.isnan(batch.time).argmax()), "the time is missing")
    if not len(batch):
        raise InputError("there are no rows to replay")
    steps, stamps = list(_steps(batch.time, every)), unwrap(columns["time"], "time")
    tables, events = [], []
    for done, rows in enumerate(steps):
        report("replaying", done / len(steps))
        with reporting_to(lambda _stage, _done: None):
            live.apply(batch.take(rows))
            table = live.recluster().to_arrow()
        require_memory(_HISTORY_ROW_BYTES * len(table) * (len(steps) - done), "the history")
        stamp = take(stamps, rows[-1:])
        times = column_to_arrow(stamp).take(from_numpy(np.zeros(len(table), np.int8)))
        tables.append(table.add_column(1, "time", times))
        events += [event | {"time": stamp[0]} for event in (*live.events, _epoch_event(live))]
    return Replay(_stacked(tables), events)


def _steps(times: Floats, every: float | timedelta | None) -> Iterator[Offsets]:
    """The rows of each span that has any, in time order."""
    order = np.argsort(times, kind="stable")
    elapsed = times[order] - times[order[0]]
    if every is None:
        spans = np.minimum(elapsed / (elapsed[-1] or 1) * _DEFAULT_STEPS // 1, _DEFAULT_STEPS - 1)
    else:
        length = duration(every, "every")
        if not (isinstance(length, Real) and 0 < float(length) < math.inf):
            raise InputError(f"every must be a positive number or timedelta, not {every!r}")
        # In floats 0.3 is less than three spans of 0.1.
        spans = (elapsed + 2 * np.spacing(np.abs(times).max())) // float(length)
    yield from np.split(order, np.flatnonzero(np.diff(spans)) + 1)


def _epoch_event(live: LiveClustering) -> Event:
    stats = vars(live.stats())
    names = "epoch", "nodes", "edges", "total_weight", "k", "modularity", "moved"
    return {"type": "epoch"} | {name: stats[name] for name in names}


def _stacked(tables: list[pa.Table]) -> pa.Table:
    """One table. Ids become text if some steps have ids of another kind than others."""
    tables = [table for table in tables if len(table)] or tables[:1]
    names = [name for name in tables[0].column_names if all(name in t.column_names for t in tables)]
    columns = []
    for name in names:
        parts = [table[name] for table in tables]
        if len({part.type for part in parts}) > 1:
            parts = [
                part.cast(pa.float64() if name == "time" else pa.large_string()) for part in parts
            ]
        columns.append(
            pa.chunked_array([chunk for part in parts for chunk in part.chunks], parts[0].type)
        )
    return pa.Table.from_arrays(columns, names)
