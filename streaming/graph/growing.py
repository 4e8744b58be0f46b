"""A graph whose edges change in place, at a cost that does not depend on its size."""

import math
from operator import call
from typing import NamedTuple

import numpy as np

from warmcut.core.base.adjacency import Adjacency, prefetch_row
from warmcut.core.base.arrays import Flags, Floats, Indices, Offsets
from warmcut.core.base.compiled import bare_kernel
from warmcut.core.base.threads import over_blocks
from warmcut.core.base.units import round_weight
from warmcut.streaming.graph.editing import (
    ARRIVED,
    INDEXED,
    LONGEST_SCAN,
    READ,
    SPARE,
    USED,
    Edits,
    Storage,
    edit,
    index_row,
    slide,
)
from warmcut.streaming.graph.hashing import new_table, with_room
from warmcut.streaming.graph.journal import Once
from warmcut.streaming.graph.storage import copied, grown, selected

# Rows slide together once they take this much room for each entry and each node.
_ROOM_PER_ENTRY, _ROOM_PER_NODE = 1.6, 8
# An edit pays for sliding this many entries, which is more than it can leave behind on average.
_SLIDE_PER_EDIT = 48
_PART = 1 << 17


class Changes(NamedTuple):
    """What edits did, in order. A weight of 0 is no edge, and a self loop weighs 0 or 1."""

    source: Indices
    target: Indices
    before: Floats
    after: Floats


class PackedGraph(NamedTuple):
    """The rows, one after another, with their weights as given."""

    lengths: Indices
    neighbours: Indices
    weights: Floats
    kept: Flags
    degree: Floats  # or none, if they and `total_weight` are to be added up
    total_weight: float
    given_weight: float
    unit: float


class GrowingGraph:
    """An `Adjacency` with slack in its rows.

    A full row moves to the end of the edge arrays with room to grow, and rows slide back over the
    gaps, a few with each batch. A short row is searched by scanning it. A long one is entered in a
    hash table when it is first searched, so a hub costs no more than any other node.

    Weights are kept as given, and in a unit of the graph's own for all that decides labels (see
    `core.base.units`). The unit is the mantissa of the lightest of the first weights: a power of
    two changes no label, and so no later weight can be out of range. Counts of edges are the
    same in both forms, and share one array.
    """

    def __init__(self, max_degree: int | None = None) -> None:
        self._max_degree, self._crowded = max_degree, np.zeros(0, np.bool_)
        self.start, self.end, self.limit = (np.zeros(0, np.int64) for _ in range(3))
        self.degree = np.zeros(0)
        self.kept = np.zeros(0, np.bool_)  # nodes that stay though they have no edges
        self.nodes, self.edges = 0, 0
        self.total_weight, self.given_weight = 0.0, 0.0
        self._unit = 0.0  # until the first edge
        self._neighbours = np.zeros(0, np.int32)
        self._weights = self._given = np.zeros(0)
        self._indexed, self._index = np.zeros(0, np.bool_), new_table(np.int64)
        self._counts = np.zeros(5, np.int64)

    @property
    def adjacency(self) -> Adjacency:
        """A view, which the next change invalidates."""
        used = self._counts[USED]
        return Adjacency(
            self.start, self.end, self._neighbours[:used], self._weights[:used], self.degree
        )

    @property
    def as_given(self) -> Adjacency:
        """A view with the user's weights, to copy rows from. Its degrees are not theirs."""
        return self.adjacency._replace(weights=self._given[: self._counts[USED]])

    @property
    def unit(self) -> float:
        """The given weight that counts as 1."""
        return self._unit

    def everyone(self) -> Indices:
        return np.arange(len(self.start), dtype=np.int32)

    def lengths(self, nodes: Indices | slice = slice(None)) -> Offsets:
        return self.end[nodes] - self.start[nodes]

    def present(self, nodes: Indices | slice = slice(None)) -> Flags:
        return (self.degree[nodes] > 0) | self.kept[nodes]

    def pairs_at(self, nodes: Indices) -> tuple[Indices, Indices, Floats]:
        """The entries of the rows `nodes`, as (node, neighbour, given weight)."""
        rows = _packed(self.as_given, nodes)
        return np.repeat(nodes, rows.end - rows.start), rows.neighbours, rows.weights

    def pairs(self) -> tuple[Indices, Indices, Floats]:
        """`pairs_at` every node, with each pair once."""
        source, target, weights = self.pairs_at(self.everyone())
        once = np.flatnonzero(source < target)
        return source[once], target[once], weights[once]

    def rows(self, nodes: Indices) -> Adjacency:
        """A packed copy of some rows. Their neighbours keep the numbers that they have here."""
        return _packed(self.adjacency, nodes)

    def grow(self, n: int) -> None:
        for name in ("start", "end", "limit", "_indexed", "_crowded", "degree", "kept"):
            setattr(self, name, grown(getattr(self, name), n))

    def apply(self, edits: Edits, once: Once = call) -> Changes:
        """Returns the changes of the given weights."""
        is_edge = edits.source != edits.target
        if not self._unit and (first := is_edge & (edits.weight > 0)).any():
            self._unit = 2 * math.frexp(edits.weight[first].min())[0]
        before, after = once(np.full, (2, len(is_edge)), -1.0)
        for first in range(0, len(before), _PART):
            part = slice(first, first + _PART)
            self._edit(selected(edits, part), before[part], after[part])
        changes = Changes(edits.source, edits.target, before, after)
        self._count(changes if is_edge.all() else selected(changes, is_edge))
        return changes

    def crowded(self, changes: Changes) -> Indices:
        """The nodes of these changes that have had over `max_degree` neighbours."""
        if self._max_degree is None:
            return changes.source[:0]
        ends = np.concatenate([changes.source, changes.target])
        return np.unique(ends[self._crowded[ends]])

    def drop_index(self) -> None:
        """Long rows are entered again when they are next searched."""
        self._indexed[:], self._counts[INDEXED], self._index = False, 0, new_table(np.int64)

    def recount(self) -> None:
        self.nodes, self._counts[ARRIVED] = int(np.count_nonzero(self.present())), 0
        self.edges = int(self.lengths().sum()) // 2
        self._reweigh()

    def in_own_units(self, changes: Changes) -> Changes:
        if self._given is self._weights:
            return changes
        return changes._replace(before=self._own(changes.before), after=self._own(changes.after))

    def pack(self) -> PackedGraph:
        rows, lengths = _packed(self.as_given, self.everyone()), self.lengths().astype(np.int32)
        edges = lengths, rows.neighbours, rows.weights, self.kept.copy(), rows.degree
        return PackedGraph(*edges, self.total_weight, self.given_weight, self._unit)

    def unpack(self, packed: PackedGraph) -> None:
        """Fill a graph that has no edges."""
        lengths, self._neighbours, self._given, kept, degree, *totals = packed
        self.total_weight, self.given_weight, self._unit = totals
        if self._unit in (0, 1) and _are_rounded(self._given):
            self._weights = self._given
        self.end = np.cumsum(lengths, dtype=np.int64)
        self.start, self.degree, self.kept = self.end - lengths, copied(degree), copied(kept)
        if len(degree) != len(lengths):
            sums = Adjacency.from_csr(
                np.append(0, self.end), self._neighbours, self._own(self._given)
            )
            self.degree, self.total_weight = sums.degree, float(sums.degree.sum()) / 2
        self._indexed, self._crowded = np.zeros((2, len(lengths)), np.bool_)
        self._counts[USED] = len(self._given)
        self.nodes, self.edges = int(np.count_nonzero(self.present())), len(self._given) // 2
        self._spread_out()

    def _edit(self, edits: Edits, before: Floats, after: Floats) -> None:
        done = 0
        while (done := edit(self._storage(), edits, done, before, after)) < len(before):
            if done < 0:
                done, self._given = -1 - done, copied(self._weights)
            else:
                self._make_room(edits.source[done], edits.target[done], len(before) - done)
        is_edge = edits.source != edits.target
        self.edges += int(np.count_nonzero(after * is_edge) - np.count_nonzero(before * is_edge))
        self.nodes, self._counts[ARRIVED] = self.nodes + int(self._counts[ARRIVED]), 0
        enough = _ROOM_PER_ENTRY * 2 * self.edges + _ROOM_PER_NODE * self.nodes
        if self._counts[READ] or self._counts[USED] > enough:
            slide(self._storage(), _SLIDE_PER_EDIT * len(before))

    def _own(self, given: Floats) -> Floats:
        own = np.empty(len(given))
        _round_all(given, self._unit, own)
        return own

    def _count(self, changes: Changes) -> None:
        """Bring the total weights up to date with changes of edges."""
        own = self.in_own_units(changes)
        change = float((own.after - own.before).sum())
        self.total_weight += change
        self.given_weight += (
            change if own is changes else float((changes.after - changes.before).sum())
        )
        if self.total_weight < -change * 1e-3:  # the sums have cancelled, and lost their digits
            self._reweigh()

    def _reweigh(self) -> None:
        self.total_weight = self.given_weight = float(self.degree.sum()) / 2
        if self._given is not self._weights:
            self.given_weight = float(self.pairs_at(self.everyone())[2].sum()) / 2

    def _spread_out(self) -> None:
        """Give packed rows their headers, and room to grow."""
        old, lengths, shared = self.as_given, self.lengths(), self._given is self._weights
        room = np.where(lengths > 0, lengths + lengths // SPARE + 2, 0)
        limit = np.cumsum(room + (room > 0))
        used = self._counts[USED] = int(limit.max(initial=0))
        start = (limit - room) * (room > 0)
        self.start, self.end, self.limit = map(copied, (start, start + lengths, start + room))
        self._neighbours, self._given = grown(np.zeros(0, np.int32), used), grown(np.zeros(0), used)
        over_blocks(_copy_rows, old.n, self.edges, old, self.everyone(), self.as_given)
        self._weights = self._given if shared else grown(np.zeros(0), used)
        if not shared:
            _round_all(self._given, self._unit, self._weights)
        nodes = np.flatnonzero(room)
        self._neighbours[start[nodes] - 1], self._weights[start[nodes] - 1] = nodes, room[nodes]

    def _make_room(self, source: int, target: int, edits_left: int) -> None:
        """Provide whatever `edit` stopped for at this pair."""
        pair = np.array([source, target], np.int32)
        lengths = self.lengths(pair)
        wanted = int(self._counts[USED]) + 2 * int(lengths.sum()) + 16
        if wanted > len(self._neighbours):
            wanted += wanted // 16 + 4 * edits_left
            neighbours, weights = grown(self._neighbours, wanted), grown(self._weights, wanted)
            given = weights if self._given is self._weights else grown(self._given, wanted)
            self._neighbours, self._weights, self._given = neighbours, weights, given
        self._index = with_room(self._index, int(self._counts[INDEXED] + lengths.sum()) + 2)
        for node in pair[(lengths > LONGEST_SCAN) & ~self._indexed[pair]]:
            index_row(self._storage(), node)

    def _storage(self) -> Storage:
        edges = self.start, self.end, self.limit, self._neighbours, self._weights, self._given
        others = self.degree, self.kept, self._indexed, self._crowded, self._index, self._counts
        longest = self._max_degree or -1
        return Storage(*edges, *others, longest, self._unit or 1.0, self._given is self._weights)


def _packed(graph: Adjacency, nodes: Indices) -> Adjacency:
    lengths = graph.end[nodes] - graph.start[nodes]
    end = np.cumsum(lengths)
    start, size = end - lengths, int(lengths.sum())
    rows = Adjacency(start, end, np.empty(size, np.int32), np.empty(size), graph.degree[nodes])
    over_blocks(_copy_rows, len(nodes), size // 2, graph, nodes, rows)
    return rows


@bare_kernel
def _copy_rows(first: int, last: int, graph: Adjacency, nodes: Indices, out: Adjacency) -> None:
    for row in range(first, last):
        prefetch_row(graph, nodes, row)
        to = np.uint64(out.start[row])
        for edge in range(np.uint64(graph.start[nodes[row]]), np.uint64(graph.end[nodes[row]])):
            out.neighbours[to], out.weights[to] = graph.neighbours[edge], graph.weights[edge]
            to += np.uint64(1)


@bare_kernel
def _round_all(given: Floats, unit: float, own: Floats) -> None:
    for at in range(len(given)):
        own[at] = round_weight(given[at] / unit)


@bare_kernel
def _are_rounded(given: Floats) -> bool:
    same = True
    for at in range(len(given)):
        same &= round_weight(given[at]) == given[at]
    return same
