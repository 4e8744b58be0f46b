"""The kernels that change a growing graph's edges in place."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from warmcut.core.base.arrays import Flags, Floats, Indices, Offsets
from warmcut.core.base.compiled import bare_kernel, inlined
from warmcut.core.base.simd import prefetch
from warmcut.core.base.units import round_weight
from warmcut.streaming.graph.hashing import ROWS_PER_KEY, Table, erase, pair_key, probe, put

# What is left of a weight after a subtraction, as a share of it, when nothing should be.
RESIDUE = 1e-9
# Scanning a row of this length costs about as much as a miss in a large hash table.
LONGEST_SCAN = 256
_AHEAD = 8
SPARE = 4  # a packed row has room to grow by one part in this many
USED, INDEXED, ARRIVED, READ, WRITTEN = range(5)


class Edits(NamedTuple):
    """In order: add `weight` to the pair, or where `replace` is set, make it the pair's weight.

    A pair of one node with itself is no edge, but keeps the node while its weight is positive.
    """

    source: Indices
    target: Indices
    weight: Floats
    replace: Flags


class Storage(NamedTuple):
    """The entry before a row is its header: the node, and as its weight the room that follows."""

    start: Offsets
    end: Offsets
    limit: Offsets
    neighbours: Indices
    weights: Floats
    given: Floats
    degree: Floats
    kept: Flags
    indexed: Flags
    crowded: Flags  # the row has been longer than `longest`
    entry_of: Table
    counts: NDArray[np.int64]
    longest: int
    unit: float
    shares_weights: bool  # whether `weights` and `given` are one array


@bare_kernel
def edit(rows: Storage, edits: Edits, first: int, before: Floats, after: Floats) -> int:
    """Apply those edits from `first` on whose `before` is still negative. Returns the first that
    needs more room or an index, or -1 less the first that needs the two kinds of weight apart."""
    for at in range(first, len(before)):
        if before[at] >= 0:
            continue
        _prefetch_ahead(rows, edits.source, at)
        _prefetch_ahead(rows, edits.target, at)
        short, long = edits.source[at], edits.target[at]
        if short == long:
            before[at], after[at] = rows.kept[short], edits.weight[at] > 0
            rows.kept[short] = after[at] > 0
            if _length(rows, short) == 0:
                rows.counts[ARRIVED] += int(after[at] - before[at])
            continue
        if _length(rows, short) > _length(rows, long):
            short, long = long, short
        if _lacks_room(rows, short, long) or _lacks_index(rows, short):
            return at
        here = _find(rows, short, long)
        if here >= 0 and _lacks_index(rows, long):
            return at
        old = rows.given[here] if here >= 0 else 0.0
        new = edits.weight[at] if edits.replace[at] else old + edits.weight[at]
        if new <= old * RESIDUE and not edits.replace[at]:
            new = 0.0
        own = round_weight(new / rows.unit)
        if rows.shares_weights and own != new:
            return -1 - at
        before[at], after[at] = old, new
        if new != old:
            there = _find(rows, long, short) if here >= 0 else -1
            for node, neighbour, entry in ((short, long, here), (long, short, there)):
                _write(rows, node, neighbour, entry, new, own)
    return len(before)


@inlined
def _prefetch_ahead(rows: Storage, nodes: Indices, at: int) -> None:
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
    if not rows.shares_weights:
        prefetch(rows.given, rows.end[near])


@inlined
def _length(rows: Storage, node: int) -> int:
    return int(rows.end[node] - rows.start[node])


@inlined
def _lacks_room(rows: Storage, source: int, target: int) -> bool:
    wanted = 2 * (_length(rows, source) + _length(rows, target)) + 16
    edges_full = rows.counts[USED] + wanted > len(rows.neighbours)
    return bool(edges_full or ROWS_PER_KEY * (rows.counts[INDEXED] + 2) > len(rows.entry_of))


@inlined
def _lacks_index(rows: Storage, node: int) -> bool:
    return _length(rows, node) > LONGEST_SCAN and not rows.indexed[node]


@inlined
def _find(rows: Storage, node: int, neighbour: int) -> int:
    """Where `neighbour` stands in the row of `node`, or -1."""
    if rows.indexed[node]:
        row = probe(rows.entry_of, pair_key(node, neighbour))
        return int(rows.start[node] + rows.entry_of[row, 1]) if rows.entry_of[row, 0] else -1
    for edge in range(rows.start[node], rows.end[node]):
        if rows.neighbours[np.uint64(edge)] == neighbour:
            return edge
    return -1


@inlined
def _write(rows: Storage, node: int, neighbour: int, entry: int, given: float, new: float) -> None:
    old = rows.weights[entry] if entry >= 0 else 0.0
    if new == 0:
        _remove(rows, node, entry)
    else:
        entry = entry if entry >= 0 else _append(rows, node, neighbour)
        rows.given[entry], rows.weights[entry] = given, new
    rows.degree[node] += new - old
    if rows.degree[node] < old * 1e-3:  # the sum has cancelled, and lost its digits
        rows.degree[node] = 0.0
        for edge in range(rows.start[node], rows.end[node]):
            rows.degree[node] += rows.weights[edge]


@inlined
def _append(rows: Storage, node: int, neighbour: int) -> int:
    length = _length(rows, node)
    if rows.end[node] == rows.limit[node]:
        rows.counts[USED] = _move_row(rows, node, rows.counts[USED], length + length // 2 + 6)
    if length == rows.longest:
        rows.crowded[node] = True
    rows.neighbours[rows.end[node]] = neighbour
    rows.end[node] += 1
    rows.counts[ARRIVED] += length == 0 and not rows.kept[node]
    if rows.indexed[node]:
        put(rows.entry_of, pair_key(node, neighbour), length)
        rows.counts[INDEXED] += 1
    return int(rows.end[node] - 1)


@inlined
def _move_row(rows: Storage, node: int, header: int, room: int) -> int:
    """Returns where its room ends."""
    old, new, length = rows.start[node], header + 1, _length(rows, node)
    for offset in range(length):
        _copy_entry(rows, np.uint64(old + offset), np.uint64(new + offset))
    rows.neighbours[header], rows.weights[header] = node, room
    rows.start[node], rows.end[node], rows.limit[node] = new, new + length, new + room
    return new + room


@bare_kernel
def slide(rows: Storage, entries: int) -> None:
    """Go on closing the gaps that rows have left, for about this many `entries`."""
    counts = rows.counts
    last = min(counts[READ] + entries, counts[USED])
    while counts[READ] < last:
        header = counts[READ]
        node = rows.neighbours[header]
        counts[READ] += 1 + np.int64(rows.weights[header])
        if rows.start[node] != header + 1:  # the row has moved on
            continue
        length = _length(rows, node)
        if length == 0:
            rows.start[node] = rows.end[node] = rows.limit[node] = 0
        else:
            room = min(length + length // SPARE + 2, counts[READ] - counts[WRITTEN] - 1)
            counts[WRITTEN] = _move_row(rows, node, counts[WRITTEN], room)
    if counts[READ] == counts[USED]:
        counts[USED], counts[READ], counts[WRITTEN] = counts[WRITTEN], 0, 0


@inlined
def _copy_entry(rows: Storage, old: Any, new: Any) -> None:
    rows.neighbours[new], rows.weights[new] = rows.neighbours[old], rows.weights[old]
    if not rows.shares_weights:
        rows.given[new] = rows.given[old]


@inlined
def _remove(rows: Storage, node: int, entry: int) -> None:
    """Fill the entry with the last of its row."""
    last = rows.end[node] = rows.end[node] - 1
    if rows.indexed[node]:
        put(rows.entry_of, pair_key(node, rows.neighbours[last]), entry - rows.start[node])
        erase(rows.entry_of, probe(rows.entry_of, pair_key(node, rows.neighbours[entry])))
        rows.counts[INDEXED] -= 1
    _copy_entry(rows, last, entry)
    if last == rows.start[node]:
        rows.degree[node], rows.indexed[node] = 0.0, False
        rows.counts[ARRIVED] -= not rows.kept[node]


@bare_kernel
def index_row(rows: Storage, node: int) -> None:
    for edge in range(rows.start[node], rows.end[node]):
        put(rows.entry_of, pair_key(node, rows.neighbours[edge]), edge - rows.start[node])
    rows.counts[INDEXED] += _length(rows, node)
    rows.indexed[node] = True
