"""The graph that a stream of rows adds up to, under the users' ids."""

from collections.abc import Callable, Hashable
from dataclasses import dataclass, replace
from itertools import pairwise
from operator import call
from typing import Any

import numpy as np

from warmcut.adapters.columns import id_column
from warmcut.adapters.edges import DELETE, DELETE_NODE, INSERT
from warmcut.adapters.graph import Graph
from warmcut.core.base.arrays import Flags, Floats, Indices
from warmcut.streaming.graph.batch import SKIP, SUPERSEDE, Batch
from warmcut.streaming.graph.clock import check_jumps
from warmcut.streaming.graph.edge_log import EdgeLog
from warmcut.streaming.graph.editing import Edits
from warmcut.streaming.graph.growing import Changes, GrowingGraph
from warmcut.streaming.graph.id_table import IdTable
from warmcut.streaming.graph.ids import Ids, as_column, has_text
from warmcut.streaming.graph.journal import Journal, Once
from warmcut.streaming.graph.log_records import SlotBatch
from warmcut.streaming.graph.settings import LiveSettings
from warmcut.streaming.graph.storage import grown, joined, selected

IGNORED, HUB = 1, 2
# In a smaller batch, it does no harm to reckon that every node is new.
_COUNT_NODES_FROM = 1 << 18


@dataclass
class RowCounts:
    rows: int = 0
    absent_deletes: int = 0
    late_rows: int = 0
    ignored_rows: int = 0
    expired_rows: int = 0


class EdgeStore:
    """Applies batches. A node is a slot of `nodes`, and the row of that number in `graph`.

    Rows go straight into the graph until a window or an edge id calls for the edge log.
    """

    def __init__(self, settings: LiveSettings) -> None:
        self._settings = settings
        self.nodes = IdTable(settings.text_ids)
        self.edge_ids = IdTable(settings.text_ids)
        self.graph = GrowingGraph(settings.max_degree)
        self.log = EdgeLog()
        self.uses_log = settings.window is not None
        self.excluded = np.zeros(0, np.uint8)  # IGNORED, HUB or 0
        self.clock: float | None = None
        self._coming = np.nan
        self.counts = RowCounts()
        self._once: Once = call
        # As given first, which under `text_ids` is the form that a node comes back in.
        ignored = self._ignored(settings.keywords()["ignore_nodes"] + settings.ignored_spellings())
        self.excluded[ignored] = IGNORED
        self.recount()

    def recount(self) -> None:
        self.excluded_slots = np.flatnonzero(self.excluded)
        self.log.grow(self.edge_ids.slots)

    def resumable(self, edit: Callable[["EdgeStore"], Changes]) -> Callable[[], Changes]:
        """`edit`, to be called until it has returned. Call `reindex` after each failure."""
        clock, counts = self.clock, vars(self.counts)
        results, done = list[Any](), list[Changes]()

        def resume() -> Changes:
            if not done:
                self.clock, self.counts, self._once = clock, RowCounts(**counts), Journal(results)
                done.append(edit(self))
            self._once = call
            results.clear()
            return done[0]

        return resume

    def reindex(self) -> None:
        """Make every hash table anew, as any may have been left half grown."""
        self.nodes.reindex()
        self.edge_ids.reindex()
        self.graph.drop_index()
        log = EdgeLog()
        log.unpack(self.log.pack())
        self.log = log
        self.recount()

    def slot_of(self, node: Hashable) -> int:
        """The slot of a node that is in the graph, or else -1."""
        slots = self.nodes.find(self.ids_of([node]))
        return int(slots[0]) if slots[0] >= 0 and self.graph.present(slots)[0] else -1

    def hubs(self) -> Ids:
        return self.nodes.ids(self.excluded_slots[self.excluded[self.excluded_slots] == HUB])

    def held_edge_ids(self) -> Ids:
        return self.edge_ids.ids(np.flatnonzero(self.log.holds()))

    def named_edges_at(self, node: Hashable) -> list[tuple[Any, Any, float, float]]:
        if (slot := self.slot_of(node)) < 0:
            return []
        others = np.append(self.graph.pairs_at(np.array([slot], np.int32))[1], slot)
        return [
            (self.edge_ids.ids(np.array([edge])).to_list()[0], name, weight, time)
            for other, name in zip(others.tolist(), self.nodes.ids(others).to_list(), strict=True)
            for weight, time, edge in self.log.rows_of(slot, other)
            if edge >= 0
        ]

    def ids_of(self, nodes: object) -> Ids:
        return Ids.of(id_column(as_column(nodes)), None, self._settings.text_ids)

    def ids_in(self, graph: Graph) -> list[Ids]:
        """The graph's nodes in their order, type by type."""
        columns, as_text = graph.ids.columns.items(), self._settings.text_ids
        return [Ids.of(id_column(column), kind, as_text) for kind, column in columns]

    def add_nodes(self, ids: Ids) -> Indices:
        slots = self.nodes.add(ids)
        if self.nodes.slots > len(self.excluded):
            self.graph.grow(self.nodes.slots)
            self.excluded = grown(self.excluded, self.nodes.slots)
        return slots

    def check_times(self, batch: Batch, coming: float) -> None:
        """Against the clock, or a later time that is `coming` before the batch."""
        if batch.time is not None and self._settings.window is not None:
            clock = coming if self.clock is None else np.fmax(self.clock, coming)
            check_jumps(batch.time, clock, self._settings.window)

    def checked(self, batch: Batch) -> Batch:
        """`check_times`, as if the batches checked since the last change had been applied."""
        coming = self._coming
        self.check_times(batch, coming)
        if batch.time is not None:
            self._coming = np.fmax.reduce(batch.time, initial=coming)
        return replace(batch, clock=coming)

    def expiring(self, time: float) -> int:
        """At most this many rows expire when the clock moves to `time`."""
        window = self._settings.window
        return 0 if window is None else self.log.expiring(time - window)

    def work_of(self, batch: Batch) -> tuple[int, int]:
        """About how many edits the batch makes, and how many nodes it may bring."""
        edits, nodes = len(batch), 2 * len(batch)
        if batch.time is not None and self._settings.window is not None:
            edits += self.expiring(float(np.fmax.reduce(batch.time)))
        if batch.op.max() == DELETE_NODE:
            ends = (
                self.nodes.find(end.take(np.flatnonzero(batch.op == DELETE_NODE)))
                for end in (batch.source, batch.target)
            )
            edits += sum(int(self.graph.lengths(slots[slots >= 0]).sum()) for slots in ends)
        if batch.id is not None and not self.uses_log:
            edits += self.graph.edges
        if len(batch) > _COUNT_NODES_FROM:
            nodes = self.nodes.new_among(batch.source, batch.target)
        return edits, nodes

    def apply(self, batch: Batch) -> Changes:
        rows = self._rows_of(batch)
        self.counts.rows += len(batch)
        self._coming = np.nan
        changes = [self._apply_run(selected(rows, run)) for run in _runs(rows.op == DELETE_NODE)]
        return joined(changes)

    def add_graph(self, graph: Graph, nodes: list[Ids]) -> Changes:
        """Add `graph`, whose `ids_in` are given. Its edges have no time, so they never expire."""
        slots = np.concatenate([self.add_nodes(ids) for ids in nodes])
        source, target, weights = graph.pairs()
        alone = slots[graph.adjacency.degree == 0]
        edges = self._own_rows(slots[source], slots[target], INSERT, weights)
        dropped = [self._exclude(self._ignored(graph.ignored), IGNORED)] if graph.ignored else []
        added = self._apply_run(joined([edges, self._own_rows(alone, alone, INSERT)]))
        return joined([*dropped, added])

    def keep(self, nodes: Indices, freed: Indices) -> Changes:
        """Have `nodes` stay without edges, by a self loop that never expires; `freed` no more."""
        nodes = nodes[~self._once(self.graph.kept.take, nodes)]
        loops = self._own_rows(nodes, nodes, INSERT), self._own_rows(freed, freed, DELETE)
        return self._edit(joined(list(loops)))

    def advance(self, time: float) -> Changes:
        self.clock = time if self.clock is None else max(self.clock, time)
        nobody = np.zeros(1, np.int32)
        return self._edit(self._own_rows(nobody, nobody, SKIP))

    def _rows_of(self, batch: Batch) -> SlotBatch:
        source, target = self.add_nodes(batch.source), self.add_nodes(batch.target)
        rows = self._own_rows(source, target, INSERT, batch.weight.copy())
        rows.op[:] = batch.op
        rows.weight[(source == target) & (batch.op == DELETE)] = np.nan  # a loop has no weight
        if batch.id is not None and batch.id.entries["form"].any():
            rows.edge[:] = self.edge_ids.add(batch.id)
            self._open_log()
            self.log.grow(self.edge_ids.slots)
        if batch.time is not None and not np.isnan(batch.time).all():
            self._keep_time(rows, batch.time)
        return rows

    def _own_rows(
        self, source: Indices, target: Indices, op: int, weight: Floats | None = None
    ) -> SlotBatch:
        """Rows without an id or a time."""
        count, window = len(source), self._settings.window
        cutoff = -np.inf if window is None or self.clock is None else self.clock - window
        weight = np.full(count, 1.0 if op == INSERT else np.nan) if weight is None else weight
        edge, ops = np.full(count, -1, np.int32), np.full(count, op, np.uint8)
        return SlotBatch(
            source, target, weight, np.full(count, np.inf), edge, ops, np.full(count, cutoff)
        )

    def _keep_time(self, rows: SlotBatch, time: Floats) -> None:
        """Move the clock row by row, so that no outcome depends on where batches end."""
        clock = np.fmax(np.fmax.accumulate(time), -np.inf if self.clock is None else self.clock)
        self.clock = float(clock[-1])
        if self._settings.window is not None:
            rows.time[:], rows.cutoff[:] = time, clock - self._settings.window
            late = (rows.op == INSERT) & (time <= rows.cutoff)
            rows.op[late] = np.where(rows.edge[late] >= 0, SUPERSEDE, SKIP)
            self.counts.late_rows += int(np.count_nonzero(late))

    def _open_log(self) -> None:
        if not self.uses_log:
            log, (source, target, weights) = EdgeLog(), self.graph.pairs()
            kept = np.flatnonzero(self.graph.kept).astype(np.int32)
            edges = self._own_rows(source, target, INSERT, weights)
            log.post(joined([edges, self._own_rows(kept, kept, INSERT)]), False)
            self.log, self.uses_log = log, True

    def _apply_run(self, rows: SlotBatch) -> Changes:
        """Apply rows that either all delete nodes, or none of which does."""
        if len(rows.op) and rows.op[0] == DELETE_NODE:
            expired = self._edit(rows)  # the edge log reads only their cut-offs
            nodes = np.unique(np.where(rows.source < 0, rows.target, rows.source))
            present = nodes[self._once(self.graph.present, nodes)]
            self.counts.absent_deletes += len(rows.op) - len(present)
            kept = present[self._once(self.graph.kept.take, present)]
            drops = [self._drops_at(present), self._own_rows(kept, kept, DELETE)]
            return joined([expired, self._edit(joined(drops))])
        changes = self._edit(self._without_empty_edges(rows))
        if len(hubs := self._once(self._new_hubs, changes)):
            return joined([changes, self._exclude(hubs, HUB)])
        return changes

    def _new_hubs(self, changes: Changes) -> Indices:
        crowded = self.graph.crowded(changes)
        return np.asarray(crowded[self.excluded[crowded] == 0])

    def _without_empty_edges(self, rows: SlotBatch) -> SlotBatch:
        """Follow each row that adds no edge, by its weight or an excluded end, with self loops that
        keep its two nodes."""
        inserts, named = rows.op == INSERT, rows.edge >= 0
        if self._once(len, self.excluded_slots):
            ends = np.array([rows.source, rows.target])
            excluded = self._once(np.take, self.excluded, ends).any(axis=0)
            self.counts.ignored_rows += int(np.count_nonzero(excluded & inserts))
            rows.weight[excluded & inserts] = 0
            rows.op[excluded & ~named] = SKIP
        empty = inserts & (rows.weight == 0)
        if not empty.any():
            return rows
        if self._settings.repeats == "sum":
            rows.op[empty & ~named] = SKIP
        rows = selected(rows, np.repeat(np.arange(len(empty)), 1 + 2 * empty))
        first = np.flatnonzero(empty) + 2 * np.arange(np.count_nonzero(empty))
        rows.target[first + 1], rows.source[first + 2] = rows.source[first], rows.target[first]
        for loops in first + 1, first + 2:
            rows.weight[loops], rows.edge[loops], rows.op[loops] = 1, -1, INSERT
        return rows

    def _ignored(self, nodes: list[Hashable]) -> Indices:
        possible = [node for node in nodes if has_text(node) or not self._settings.text_ids]
        return np.unique(self.add_nodes(self.ids_of(possible)))

    def _exclude(self, excluded: Indices, reason: int) -> Changes:
        """Drop the edges of these nodes for good, and keep the nodes at both their ends."""
        self.excluded[excluded] = reason
        self.excluded_slots = np.union1d(self.excluded_slots, excluded)
        drops = self._drops_at(excluded)
        nodes = np.union1d(drops.source, drops.target)
        loops = self._own_rows(nodes, nodes, INSERT)
        if self._settings.window is not None and self.clock is not None:
            loops.time[:] = self.clock
        return self._edit(joined([drops, loops]))

    def _drops_at(self, nodes: Indices) -> SlotBatch:
        """Rows that delete each edge at `nodes` once."""
        source, target, _ = self._once(self.graph.pairs_at, nodes)
        once = (source < target) | ~np.isin(target, nodes)
        return self._own_rows(source[once], target[once], DELETE)

    def _edit(self, rows: SlotBatch) -> Changes:
        last = self._settings.repeats == "last"
        if self.uses_log:
            edits, absent_deletes, expired = self.log.post(rows, last, self._once)
            self.counts.absent_deletes += absent_deletes
            self.counts.expired_rows += expired
            return self.graph.apply(edits, self._once)
        if rows.op.max(initial=INSERT) > DELETE:
            rows = selected(rows, rows.op <= DELETE)
        deletes, unweighted = rows.op == DELETE, np.isnan(rows.weight)
        weight = np.where(unweighted, 0, np.where(deletes, -rows.weight, rows.weight))
        replaces = np.where(deletes, unweighted, last)
        changes = self.graph.apply(Edits(rows.source, rows.target, weight, replaces), self._once)
        absent = deletes & (changes.before == 0)
        self.counts.absent_deletes += int(np.count_nonzero(absent))
        return changes


def _runs(flags: Flags) -> list[slice]:
    """The stretches in which `flags` stays the same."""
    bounds = [0, *(np.flatnonzero(flags[1:] != flags[:-1]) + 1).tolist(), len(flags)]
    return [slice(first, last) for first, last in pairwise(bounds)]
