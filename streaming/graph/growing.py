"""A graph whose edges change in place, at a cost that does not depend on its size."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from warmcut.core.base.adjacency import Adjacency, prefetch_row
from warmcut.core.base.arrays import Flags, Floats, Indices, Offsets
from warmcut.core.base.compiled import bare_kernel, inlined
from warmcut.core.base.simd import prefetch
from warmcut.core.base.threads import over_blocks
from warmcut.streaming.graph.hashing import Table, erase, new_table, pair_key, probe, put, with_room
from warmcut.streaming.graph.storage import State, Stored, grown

# What is left of a weight after a subtraction, as a share of it, when nothing should be.
RESIDUE = 1e-9
# Scanning a row of this length costs about as much as a miss in a large hash table.
_LONGEST_SCAN = 256
_AHEAD = 8
_USED, _INDEXED, _ARRIVED = range(3)


class Edits(NamedTuple):
    """In order: add `weight` to the pair, or where `replace` is set, make it the pair's weight.

    A pair of one node with itself is no edge, but keeps the node while its weight is positive.
    """

    source: Indices
    target: Indices
    weight: Floats
    replace: Flags


class Changes(NamedTuple):
    """What edits did, in order. A weight of 0 is no edge, and a self loop weighs 0 or 1."""

    source: Indices
    target: Indices
    before: Floats
    after: Floats


class _Rows(NamedTuple):
    start: Offsets
    end: Offsets
    limit: Offsets
    neighbours: Indices
    weights: Floats
    degree: Floats
    kept: Flags
    indexed: Flags
    entry_of: Table
    counts: NDArray[np.int64]


class GrowingGraph(Stored):
    """An `Adjacency` with slack in its rows.

    A full row moves to the end of the edge arrays with room to double, and when those are full
    all rows are packed anew. A short row is searched by scanning it. A long one is entered in a
    hash table when it is first searched, so a hub costs no more than any other node.
    """

    def __init__(self) -> None:
        self.start, self.end, self.limit = (np.zeros(0, np.int64) for _ in range(3))
        self.degree = np.zeros(0)
        self.kept = np.zeros(0, np.bool_)  # nodes that stay though they have no edges
        self.nodes, self.edges = 0, 0
        self.total_weight = 0.0
        self._neighbours, self._weights = np.zeros(0, np.int32), np.zeros(0)
        self._indexed, self._index = np.zeros(0, np.bool_), new_table()
        self._counts = np.zeros(3, np.int64)

    @property
    def adjacency(self) -> Adjacency:
        """A view, which the next change invalidates."""
        used = self._counts[_USED]
        return Adjacency(
            self.start, self.end, self._neighbours[:used], self._weights[:used], self.degree
        )

    def everyone(self) -> Indices:
        return np.arange(len(self.start), dtype=np.int32)

    def lengths(self, nodes: Indices | slice = slice(None)) -> Offsets:
        return self.end[nodes] - self.start[nodes]

    def present(self, nodes: Indices | slice = slice(None)) -> Flags:
        return (self.degree[nodes] > 0) | self.kept[nodes]

    def pairs_at(self, nodes: Indices) -> tuple[Indices, Indices, Floats]:
        """The entries of the rows `nodes`, as (node, neighbour, weight)."""
        rows = self.rows(nodes)
        return np.repeat(nodes, rows.end - rows.start), rows.neighbours, rows.weights

    def rows(self, nodes: Indices) -> Adjacency:
        """A packed copy of some rows. Their neighbours keep the numbers that they have here."""
        lengths = self.lengths(nodes)
        end = np.cumsum(lengths)
        start, size = end - lengths, int(lengths.sum())
        rows = Adjacency(start, end, np.empty(size, np.int32), np.empty(size), self.degree[nodes])
        over_blocks(_copy_rows, len(nodes), size // 2, self.adjacency, nodes, rows)
        return rows

    def grow(self, n: int) -> None:
        for name in ("start", "end", "limit", "_indexed", "degree", "kept"):
            setattr(self, name, grown(getattr(self, name), n))

    def apply(self, edits: Edits) -> Changes:
        before, after = np.zeros(len(edits.source)), np.zeros(len(edits.source))
        done = 0
        while (done := _edit(self._rows(), edits, done, before, after)) < len(before):
            self._make_room(edits.source[done], edits.target[done], len(before) - done)
        self.nodes += int(self._counts[_ARRIVED])
        self._counts[_ARRIVED] = 0
        changes = Changes(edits.source, edits.target, before, after)
        loops = edits.source == edits.target
        if loops.any():
            before, after = before[~loops], after[~loops]
        self.edges += int(np.count_nonzero(after) - np.count_nonzero(before))
        change = float((after - before).sum())
        self.total_weight += change
        if self.total_weight < -change * 1e-3:  # the sum has cancelled, and lost its digits
            self.total_weight = float(self.degree.sum()) / 2
        return changes

    def state(self) -> State:
        rows = self.rows(self.everyone())
        layout = {"used": int(self._counts[_USED]), "capacity": len(self._neighbours)}
        return super().state() | layout | {"neighbours": rows.neighbours, "weights": rows.weights}

    def set_state(self, state: State) -> None:
        # The same layout too, since the size of the edge arrays decides how work is divided.
        super().set_state(state)
        end = np.cumsum(self.lengths())
        edges = state["neighbours"], state["weights"]
        self._lay_out(Adjacency(end - self.lengths(), end, *edges, self.degree), state["capacity"])
        self._indexed, self._index = np.zeros(len(end), np.bool_), new_table()
        self._counts = np.array([state["used"], 0, 0])

    def _repack(self, wanted: int) -> None:
        old, lengths = self.adjacency, self.lengths()
        room = np.where(lengths > 0, lengths + lengths // 2 + 3, 0)
        self.limit = np.cumsum(room)
        self.start = self.limit - room
        self.end = self.start + lengths
        used = self._counts[_USED] = int(room.sum())
        # Each packing reads every node and edge, so it must buy room in proportion to both.
        self._lay_out(old, 2 * used + len(room) + wanted)

    def _lay_out(self, rows: Adjacency, capacity: int) -> None:
        """Copy `rows` into new edge arrays, to where `start` says."""
        self._neighbours, self._weights = np.zeros(capacity, np.int32), np.zeros(capacity)
        laid = Adjacency(self.start, self.end, self._neighbours, self._weights, self.degree)
        over_blocks(_copy_rows, rows.n, self.edges, rows, self.everyone(), laid)

    def _make_room(self, source: int, target: int, edits_left: int) -> None:
        """Provide whatever `_edit` stopped for at this pair."""
        pair = np.array([source, target], np.int32)
        lengths = self.lengths(pair)
        wanted = 2 * int(lengths.sum()) + 8
        if self._counts[_USED] + wanted > len(self._neighbours):
            self._repack(wanted + 4 * edits_left)
        self._index = with_room(self._index, int(self._counts[_INDEXED] + lengths.sum()) + 2)
        for node in pair[(lengths > _LONGEST_SCAN) & ~self._indexed[pair]]:
            _index_row(self._rows(), node)

    def _rows(self) -> _Rows:
        edges = self.start, self.end, self.limit, self._neighbours, self._weights
        return _Rows(*edges, self.degree, self.kept, self._indexed, self._index, self._counts)


@bare_kernel
def _copy_rows(first: int, last: int, graph: Adjacency, nodes: Indices, out: Adjacency) -> None:
    for row in range(first, last):
        prefetch_row(graph, nodes, row)
        to = np.uint64(out.start[row])
        for edge in range(np.uint64(graph.start[nodes[row]]), np.uint64(graph.end[nodes[row]])):
            out.neighbours[to], out.weights[to] = graph.neighbours[edge], graph.weights[edge]
            to += np.uint64(1)


@bare_kernel
def _edit(rows: _Rows, edits: Edits, first: int, before: Floats, after: Floats) -> int:
    """Apply edits from `first` on. Returns the first that needs more room or an index."""
    for at in range(first, len(before)):
        _prefetch_ahead(rows, edits.source, at)
        _prefetch_ahead(rows, edits.target, at)
        short, long = edits.source[at], edits.target[at]
        if short == long:
            before[at], after[at] = rows.kept[short], edits.weight[at] > 0
            rows.kept[short] = after[at] > 0
            if _length(rows, short) == 0:
                rows.counts[_ARRIVED] += int(after[at] - before[at])
            continue
        if _length(rows, short) > _length(rows, long):
            short, long = long, short
        if _lacks_room(rows, short, long) or _lacks_index(rows, short):
            return at
        here = _find(rows, short, long)
        if here >= 0 and _lacks_index(rows, long):
            return at
        old = rows.weights[here] if here >= 0 else 0.0
        new = edits.weight[at] if edits.replace[at] else old + edits.weight[at]
        if new <= old * RESIDUE and not edits.replace[at]:
            new = 0.0
        before[at], after[at] = old, new
        if new != old:
            there = _find(rows, long, short) if here >= 0 else -1
            for node, neighbour, entry in ((short, long, here), (long, short, there)):
                _write(rows, node, neighbour, entry, old, new)
    return len(before)


@inlined
def _prefetch_ahead(rows: _Rows, nodes: Indices, at: int) -> None:
    """Fetch a later node's place in the edge arrays, and a nearer node's row."""
    far, near = nodes[min(at + 2 * _AHEAD, len(nodes) - 1)], nodes[min(at + _AHEAD, len(nodes) - 1)]
    prefetch(rows.start, far)
    prefetch(rows.end, far)
    prefetch(rows.limit, far)
    prefetch(rows.degree, far)
    prefetch(rows.indexed, far)
    prefetch(rows.neighbours, rows.start[near])
    prefetch(rows.neighbours, rows.end[near])
    prefetch(rows.weights, rows.end[near])


@inlined
def _length(rows: _Rows, node: int) -> int:
    return int(rows.end[node] - rows.start[node])


@inlined
def _lacks_room(rows: _Rows, source: int, target: int) -> bool:
    wanted = 2 * (_length(rows, source) + _length(rows, target)) + 8
    edges_full = rows.counts[_USED] + wanted > len(rows.neighbours)
    return bool(edges_full or 2 * (rows.counts[_INDEXED] + 2) > len(rows.entry_of))


@inlined
def _lacks_index(rows: _Rows, node: int) -> bool:
    return _length(rows, node) > _LONGEST_SCAN and not rows.indexed[node]


@inlined
def _find(rows: _Rows, node: int, neighbour: int) -> int:
    """Where `neighbour` stands in the row of `node`, or -1."""
    if rows.indexed[node]:
        row = probe(rows.entry_of, pair_key(node, neighbour))
        return int(rows.start[node] + rows.entry_of[row, 1]) if rows.entry_of[row, 0] else -1
    for edge in range(rows.start[node], rows.end[node]):
        if rows.neighbours[np.uint64(edge)] == neighbour:
            return edge
    return -1


@inlined
def _write(rows: _Rows, node: int, neighbour: int, entry: int, old: float, new: float) -> None:
    if entry < 0:
        _append(rows, node, neighbour, new)
    elif new == 0:
        _remove(rows, node, entry)
    else:
        rows.weights[entry] = new
    rows.degree[node] += new - old
    if rows.degree[node] < old * 1e-3:  # the sum has cancelled, and lost its digits
        rows.degree[node] = 0.0
        for edge in range(rows.start[node], rows.end[node]):
            rows.degree[node] += rows.weights[edge]


@inlined
def _append(rows: _Rows, node: int, neighbour: int, weight: float) -> None:
    length = _length(rows, node)
    if rows.end[node] == rows.limit[node]:
        old, new = rows.start[node], rows.counts[_USED]
        for offset in range(length):
            rows.neighbours[new + offset] = rows.neighbours[old + offset]
            rows.weights[new + offset] = rows.weights[old + offset]
        rows.start[node], rows.end[node] = new, new + length
        rows.limit[node] = rows.counts[_USED] = new + 2 * length + 4
    rows.neighbours[rows.end[node]], rows.weights[rows.end[node]] = neighbour, weight
    rows.end[node] += 1
    rows.counts[_ARRIVED] += length == 0 and not rows.kept[node]
    if rows.indexed[node]:
        put(rows.entry_of, pair_key(node, neighbour), length)
        rows.counts[_INDEXED] += 1


@inlined
def _remove(rows: _Rows, node: int, entry: int) -> None:
    """Fill the entry with the last of its row."""
    last = rows.end[node] = rows.end[node] - 1
    if rows.indexed[node]:
        put(rows.entry_of, pair_key(node, rows.neighbours[last]), entry - rows.start[node])
        erase(rows.entry_of, probe(rows.entry_of, pair_key(node, rows.neighbours[entry])))
        rows.counts[_INDEXED] -= 1
    rows.neighbours[entry], rows.weights[entry] = rows.neighbours[last], rows.weights[last]
    if last == rows.start[node]:
        rows.degree[node], rows.indexed[node] = 0.0, False
        rows.counts[_ARRIVED] -= not rows.kept[node]


@bare_kernel
def _index_row(rows: _Rows, node: int) -> None:
    for edge in range(rows.start[node], rows.end[node]):
        put(rows.entry_of, pair_key(node, rows.neighbours[edge]), edge - rows.start[node])
    rows.counts[_INDEXED] += _length(rows, node)
    rows.indexed[node] = True
