"""The graph that a stream of rows adds up to, under the users' ids."""

from itertools import pairwise

import numpy as np

from warmcut.adapters.columns import id_column
from warmcut.adapters.graph import Graph
from warmcut.core.base.arrays import Flags, Floats, Indices
from warmcut.streaming.graph.batch import DELETE, DELETE_NODE, INSERT, SKIP, Batch
from warmcut.streaming.graph.edge_log import Ledger, Rows
from warmcut.streaming.graph.growing import Changes, Edits, GrowingGraph
from warmcut.streaming.graph.id_table import IdTable
from warmcut.streaming.graph.ids import Ids, as_column, spellings
from warmcut.streaming.graph.settings import Settings
from warmcut.streaming.graph.storage import Stored, grown, joined, selected

IGNORED, HUB = 1, 2


class EdgeStore(Stored):
    """Applies batches. A node is a slot of `nodes`, and the row of that number in `graph`.

    Rows go straight into the graph until a window or an edge id calls for the ledger.
    """

    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self.nodes = IdTable(settings.text_ids)
        self.edge_ids = IdTable(settings.text_ids)
        self.graph = GrowingGraph()
        self.ledger = Ledger()
        self.uses_ledger = settings.window is not None
        self.barred = np.zeros(0, np.uint8)  # IGNORED, HUB or 0
        self.clock: float | None = None
        self.counts = dict.fromkeys(["rows", "absent_deletes", "late_rows", "ignored_rows"], 0)
        ignored = [form for node in settings.ignore_nodes for form in spellings(node)]
        ignored += [str(node) for node in ignored if isinstance(node, int)]
        slots = self.add_nodes(self.ids_of(ignored))
        self.barred[slots] = IGNORED

    def ids_of(self, nodes: object) -> Ids:
        return Ids.of(id_column(as_column(nodes)), None, self._settings.text_ids)

    def add_nodes(self, ids: Ids) -> Indices:
        slots = self.nodes.add(ids)
        if self.nodes.slots > len(self.barred):
            self.graph.grow(self.nodes.slots)
            self.barred = grown(self.barred, self.nodes.slots)
        return slots

    def apply(self, batch: Batch) -> Changes:
        rows = self._rows_of(batch)
        self.counts["rows"] += len(batch)
        changes = [self._apply_run(selected(rows, run)) for run in _runs(rows.op == DELETE_NODE)]
        if self.edge_ids.needs_sweep and self.edge_ids.slots:
            self.edge_ids.sweep(self.ledger.record_of >= 0)
        return joined(changes)

    def add_graph(self, graph: Graph) -> Changes:
        """Add every node and edge of `graph`. They have no time, so they never expire."""
        columns = graph.ids.columns.items()
        ids = [Ids.of(id_column(column), kind, self._settings.text_ids) for kind, column in columns]
        slots = np.concatenate([self.add_nodes(part) for part in ids])
        source, target, weights = graph.pairs()
        alone = slots[graph.adjacency.degree == 0]
        edges = self._own_rows(slots[source], slots[target], INSERT, weights)
        return self._apply_run(joined([edges, self._own_rows(alone, alone, INSERT)]))

    def advance(self, time: float) -> Changes:
        self.clock = time if self.clock is None else max(self.clock, time)
        nobody = np.zeros(1, np.int32)
        return self._edit(self._own_rows(nobody, nobody, SKIP))

    def _rows_of(self, batch: Batch) -> Rows:
        source, target = self.add_nodes(batch.source), self.add_nodes(batch.target)
        rows = self._own_rows(source, target, INSERT, batch.weight.copy())
        rows.op[:] = batch.op
        rows.weight[(source == target) & (batch.op == DELETE)] = np.nan  # a loop has no weight
        if batch.id is not None and batch.id.entries["form"].any():
            rows.edge[:] = self.edge_ids.add(batch.id)
            self._open_ledger()
        if batch.time is not None and not np.isnan(batch.time).all():
            self._keep_time(rows, batch.time)
        return rows

    def _own_rows(
        self, source: Indices, target: Indices, op: int, weight: Floats | None = None
    ) -> Rows:
        """Rows without an id or a time."""
        count, window = len(source), self._settings.window
        cutoff = -np.inf if window is None or self.clock is None else self.clock - window
        weight = np.full(count, 1.0 if op == INSERT else np.nan) if weight is None else weight
        edge, ops = np.full(count, -1, np.int32), np.full(count, op, np.uint8)
        return Rows(
            source, target, weight, np.full(count, np.inf), edge, ops, np.full(count, cutoff)
        )

    def _keep_time(self, rows: Rows, time: Floats) -> None:
        """Move the clock row by row, so that no outcome depends on where batches end."""
        clock = np.fmax(np.fmax.accumulate(time), -np.inf if self.clock is None else self.clock)
        self.clock = float(clock[-1])
        if self._settings.window is not None:
            rows.time[:], rows.cutoff[:] = time, clock - self._settings.window
            late = (rows.op == INSERT) & (time <= rows.cutoff)
            rows.op[late] = SKIP
            self.counts["late_rows"] += int(np.count_nonzero(late))

    def _open_ledger(self) -> None:
        if not self.uses_ledger:
            self.uses_ledger = True
            source, target, weights = self.graph.pairs_at(self.graph.everyone())
            kept = np.flatnonzero(self.graph.kept).astype(np.int32)
            edges = selected(self._own_rows(source, target, INSERT, weights), source < target)
            self.ledger.post(joined([edges, self._own_rows(kept, kept, INSERT)]), 0, False)

    def _apply_run(self, rows: Rows) -> Changes:
        """Apply rows that either all delete nodes, or none of which does."""
        if len(rows.op) and rows.op[0] == DELETE_NODE:
            expired = self._edit(rows)  # the ledger reads only their cut-offs
            nodes = np.unique(np.where(rows.source < 0, rows.target, rows.source))
            present = nodes[self.graph.present(nodes)]
            self.counts["absent_deletes"] += len(rows.op) - len(present)
            kept = present[self.graph.kept[present]]
            drops = [self._drops_at(present), self._own_rows(kept, kept, DELETE)]
            return joined([expired, self._edit(joined(drops))])
        changes = self._edit(self._without_empty_edges(rows))
        if self._settings.max_degree is not None:
            return joined([changes, self._bar_hubs(changes, self._settings.max_degree)])
        return changes

    def _without_empty_edges(self, rows: Rows) -> Rows:
        """Follow each row that adds no edge, by its weight or a barred end, with self loops that
        keep its two nodes."""
        inserts, named = rows.op == INSERT, rows.edge >= 0
        if self._settings.ignore_nodes or self._settings.max_degree:
            barred = (self.barred[rows.source] | self.barred[rows.target]) > 0
            self.counts["ignored_rows"] += int(np.count_nonzero(barred & inserts))
            rows.weight[barred & inserts] = 0
            rows.op[barred & ~named] = SKIP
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

    def _bar_hubs(self, changes: Changes, max_degree: int) -> Changes:
        ends = np.concatenate([changes.source, changes.target])
        hubs = np.unique(ends[self.graph.lengths(ends) > max_degree])
        if not len(hubs):
            return selected(changes, slice(0))
        self.barred[hubs] = HUB
        drops = self._drops_at(hubs)
        nodes = np.union1d(drops.source, drops.target)
        loops = self._own_rows(nodes, nodes, INSERT)
        if self._settings.window is not None and self.clock is not None:
            loops.time[:] = self.clock
        return self._edit(joined([drops, loops]))

    def _drops_at(self, nodes: Indices) -> Rows:
        """Rows that delete each edge at `nodes` once."""
        source, target, _ = self.graph.pairs_at(nodes)
        once = (source < target) | ~np.isin(target, nodes)
        return self._own_rows(source[once], target[once], DELETE)

    def _edit(self, rows: Rows) -> Changes:
        replace = self._settings.repeats == "last"
        if self.uses_ledger:
            return self.graph.apply(self.ledger.post(rows, self.edge_ids.slots, replace))
        if rows.op.max(initial=INSERT) > DELETE:
            rows = selected(rows, rows.op <= DELETE)
        deletes, unweighted = rows.op == DELETE, np.isnan(rows.weight)
        weight = np.where(unweighted, 0, np.where(deletes, -rows.weight, rows.weight))
        replaces = np.where(deletes, unweighted, replace)
        changes = self.graph.apply(Edits(rows.source, rows.target, weight, replaces))
        absent = deletes & (changes.before == 0)
        self.counts["absent_deletes"] += int(np.count_nonzero(absent))
        return changes


def _runs(flags: Flags) -> list[slice]:
    """The stretches in which `flags` stays the same."""
    bounds = [0, *(np.flatnonzero(flags[1:] != flags[:-1]) + 1).tolist(), len(flags)]
    return [slice(first, last) for first, last in pairwise(bounds)]
