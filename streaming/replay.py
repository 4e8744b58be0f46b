"""Run a table of timed edges through a live graph, with no broker."""

import os
from collections.abc import Hashable, Iterator
from datetime import timedelta
from itertools import islice
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
import pyarrow as pa

from warmcut.adapters.arrow import from_numpy, from_strings
from warmcut.adapters.columns import RowError, column_to_arrow, take, unwrap
from warmcut.adapters.edges import EdgeTable
from warmcut.adapters.files.options import FileOptions
from warmcut.adapters.options import node_text
from warmcut.adapters.tables import table_edges
from warmcut.adapters.times import duration, has_unit
from warmcut.core.base.arrays import Floats, Offsets
from warmcut.core.base.errors import InputError, Option
from warmcut.core.base.groups import Groups
from warmcut.core.base.memory import require_memory
from warmcut.core.base.progress import report, reporting_to
from warmcut.streaming.engine import Engine
from warmcut.streaming.graph.batch import BatchReader
from warmcut.streaming.graph.clock import check_one_unit, check_seconds
from warmcut.streaming.graph.settings import LiveSettings
from warmcut.streaming.labels.events import Event, table_of
from warmcut.streaming.live import LiveClustering, live_on

if TYPE_CHECKING:
    from matplotlib.figure import Figure

Span = float | timedelta | str

_DEFAULT_STEPS = 20
_HISTORY_ROW_BYTES = 24
_TOP_MEMBERS = 3


class _Pair(NamedTuple):
    history: pa.Table
    events: list[Event]


class Replay(_Pair):
    """The pair of `history`, with a row (node, time, cluster) for each node at each re-clustering,
    and `events`. Besides, `communities` has a row for each cluster at each re-clustering."""

    communities: pa.Table

    def plot(self, path: str | os.PathLike[str] | None = None) -> "Figure":
        """An alluvial plot of the largest communities over time, with their top members' names.

        It is also saved at `path`, if given. Raises `MissingExtraError` without Matplotlib.
        """
        from warmcut.adapters.results.alluvial import alluvial

        return alluvial(self.history, self.communities, path)


def replay(
    edges: Any,
    time: str = "time",
    every: Span | None = None,
    window: Span | None = None,
    **options: Any,
) -> Replay:
    """Apply the rows of a table or file in time order, and re-cluster after each span `every`.

    Spans count from the first row, and those without rows are skipped. By default there are 20.
    Each re-clustering is dated by its latest row. `options` are those of `LiveClustering`, and the
    fields of `FileOptions`: `source`, `target`, `weight` and `id` name columns, as `time` does.

    Returns:
        The history of every node's cluster, the events, and a table of the communities.

    Raises:
        InputError: If a row or an option cannot be used, or there are no times.

    >>> edges = {"source": list("abcxyz"), "target": list("bcayzx"), "time": [1, 1, 1, 2, 2, 2]}
    >>> [(event["type"], event["time"]) for event in replay(edges, every=1).events]
    [('birth', 1), ('epoch', 1), ('birth', 2), ('epoch', 2)]
    """
    if not isinstance(time, Hashable):
        raise InputError("time must be the name of a column, not its values")
    named_time = None if time == "time" else time  # the default also finds `timestamp`
    reading = FileOptions(time=named_time, **FileOptions.take_from(options))
    initial, pinned = options.pop("initial", None), options.pop("pinned", None)
    settings = LiveSettings.of(window=window, **options)
    if isinstance(edges, str | os.PathLike):
        from warmcut.adapters.files.read import read_edges

        table = read_edges(edges, reading, settings)
    else:
        reading.refuse_text_options("a table in memory")
        table = table_edges(edges, reading, stream=True)
    table.refuse_unasked_ids(reading, settings.repeats)
    table.refuse_two_kinds(reading, settings)
    return replay_edges(table, settings, every, initial, pinned)


def replay_edges(
    edges: EdgeTable,
    settings: LiveSettings,
    every: Span | None,
    initial: Any = None,
    pinned: Any = None,
) -> Replay:
    """`replay`, with its options checked and the columns chosen."""
    columns, engine = edges.columns, Engine(edges.typed(settings))
    engine.start_from(initial, pinned)
    live = live_on(engine)
    if "time" not in columns:
        raise InputError(
            "there is no column 'time': name the one that holds the times with ",
            Option("time", ...),
        )
    reader = BatchReader(columns, live.settings)
    batch = reader.read(live.settings.types, needs_weight="op" not in columns)
    assert batch.time is not None
    if np.isnan(batch.time).any():
        raise RowError(int(np.isnan(batch.time).argmax()), "the time is missing")
    if not len(batch):
        raise InputError("there are no rows to replay")
    check_one_unit(batch.time)
    spans = [(duration(every, "every"), "every")] if has_unit(every) else []
    spans += [(settings.window, "window")] * settings.window_in_seconds
    for span, name in sorted(spans)[:1]:  # a recording that outlasts one of them counts seconds
        check_seconds(batch.time, name, span)
    steps, stamps = list(_steps(batch.time, every)), unwrap(columns["time"], "time")
    tables, communities, events = [], [], []
    for done, rows in enumerate(steps):
        report("replaying", done / len(steps))
        with reporting_to(lambda _stage, _done: None):
            engine.apply(batch.take(rows))
            table = live.recluster().to_arrow()
        require_memory(_HISTORY_ROW_BYTES * len(table) * (len(steps) - done), "the history")
        stamp = take(stamps, rows[-1:])
        tables.append(_dated(table, 1, stamp))
        communities.append(_dated(_communities(engine), 0, stamp))
        events += [event | {"time": stamp[0]} for event in (*live.events, _epoch_event(live))]
    result = Replay(_stacked(tables), events)
    result.communities = _stacked(communities)
    return result


def _dated(table: pa.Table, place: int, stamp: list[Any]) -> pa.Table:
    times = column_to_arrow(stamp).take(from_numpy(np.zeros(len(table), np.int8)))
    return table.add_column(place, "time", times)


def _communities(engine: Engine) -> pa.Table:
    """The epoch's table of changes, with the other clusters too, their parents and top members."""
    graph, changed, parts, names = engine.store.graph, engine.changed_clusters, [], []
    by_degree, above = np.argsort(-graph.degree, kind="stable"), np.full(1, -1)
    for depth, level in enumerate(reversed(engine.levels)):
        alive, groups = np.flatnonzero(level.size), Groups.of(level.labels[by_degree])
        rows = np.zeros(len(alive), changed.dtype)
        rows["level"], rows["cluster"], rows["size"] = depth, level.ids[alive], level.size[alive]
        rows["weight"] = level.inside[alive] * graph.unit
        parts.append((rows, above[level.parent[alive]]))
        shown = np.arange(_TOP_MEMBERS) < level.size[alive, None]
        tops = groups.members[(groups.offsets[alive, None] + np.arange(_TOP_MEMBERS))[shown]]
        texts = map(node_text, engine.store.nodes.ids(by_degree[tops]).to_list())
        names += [", ".join(islice(texts, count)) for count in shown.sum(1).tolist()]
        above = level.ids
    ended, others = changed[changed["size"] == 0], changed[changed["size"] > 0]
    rows, parents = map(np.concatenate, zip(*parts, (ended, np.full(len(ended), -1)), strict=True))
    by_id = np.argsort(rows["cluster"])
    rows[by_id[np.searchsorted(rows["cluster"], others["cluster"], sorter=by_id)]] = others
    table = table_of(rows).add_column(2, "parent", from_numpy(parents))
    return table.append_column("top_members", from_strings(names + [""] * len(ended)))


def _steps(times: Floats, every: Span | None) -> Iterator[Offsets]:
    """The rows of each span that has any, in time order."""
    order = np.argsort(times, kind="stable")
    elapsed = times[order] - times[order[0]]
    if every is None:
        spans = np.minimum(elapsed / (elapsed[-1] or 1) * _DEFAULT_STEPS // 1, _DEFAULT_STEPS - 1)
    else:
        # In floats 0.3 is less than three spans of 0.1.
        spans = (elapsed + 2 * np.spacing(np.abs(times).max())) // duration(every, "every")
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
