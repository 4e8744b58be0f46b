"""Edge rows to an Adjacency, by a radix sort that stays in the cache.

Each row (u, v) gives the entries (u, v) and (v, u). One pass deals the entries into buckets of
consecutive nodes, straight into the final arrays. Each bucket is then sorted on its own, and its
repeats are merged. Both steps are stable, so W[u, v] and W[v, u] add the same numbers in the same
order, and the result does not depend on the number of threads.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from warmcut.core.base.adjacency import Adjacency
from warmcut.core.base.arrays import Floats, Indices, Keys, Offsets
from warmcut.core.base.compiled import bare_kernel
from warmcut.core.base.noise import mix
from warmcut.core.base.threads import over_blocks

_BUCKET_ENTRIES = 1 << 13  # a bucket and its sorting space fit in a core's own cache
_MOST_BUCKETS = 1 << 10  # dealing into more at once thrashes that cache
_DIGIT_BITS = 11

_Layout = tuple[int, int, int]  # the first row, the end of the rows, and log₂ of a bucket's rows


class _Entries(NamedTuple):
    rows: NDArray[np.uint16]  # counted from the bucket's first node
    neighbours: Indices
    weights: Floats


def assemble(
    n: int,
    source: Indices,
    target: Indices,
    weights: Floats | None = None,
    repeats: str = "sum",
    rows: range | None = None,
) -> Adjacency:
    """The undirected graph of the edge rows, packed and with sorted rows.

    Self loops and pairs of weight 0 are dropped. The caller vouches that the nodes lie in
    range(n) and that the weights are finite and not negative. With `rows`, only that block
    of the matrix is made: its rows count from 0, and its neighbours as in the whole graph.
    """
    node_bits, rows = n.bit_length(), range(n) if rows is None else rows
    n = len(rows)
    buckets = min(max(2 * len(source) // _BUCKET_ENTRIES, 1), _MOST_BUCKETS)
    shift = min((n // buckets).bit_length(), 16)
    entries, bounds = _deal(rows, shift, source, target, weights)

    lengths, degree = np.zeros(n, np.int64), np.zeros(n)
    rules = shift, node_bits, weights is not None, repeats == "last"

    def sort(first: int, last: int) -> None:
        room = int(np.diff(bounds[first : last + 1]).max())
        cursor = np.empty(1 << _DIGIT_BITS, np.int64)
        space = np.empty((2, room), np.int64), np.empty((2, room)), cursor
        _sort_buckets(first, last, bounds, entries, *rules, *space, lengths, degree)

    over_blocks(sort, len(bounds) - 1, int(bounds[-1]))
    offsets = np.zeros(n + 1, np.int64)
    np.cumsum(lengths, out=offsets[1:])
    packed_bounds = np.append(offsets[: max(n, 1) : 1 << shift], offsets[-1])
    for array in entries.neighbours, entries.weights:
        _close_gaps(array, bounds, packed_bounds)
    return Adjacency(offsets[:-1], offsets[1:], entries.neighbours, entries.weights, degree)


def pack_symmetric(
    offsets: NDArray[Any], indices: NDArray[Any], values: NDArray[Any]
) -> Adjacency | None:
    """A copy of CSR arrays, whose offsets the caller vouches for, if they need no assembling.

    That takes sorted rows, valid entries off the diagonal, and symmetry. Symmetry is tested
    without a transpose: a 64-bit hash of each entry above the diagonal is added to a sum, and
    that of each entry below is subtracted.
    """
    n, offsets = len(offsets) - 1, offsets.astype(np.int64)
    neighbours, weights = np.empty(len(indices), np.int32), np.empty(len(indices))
    graph = Adjacency(offsets[:-1], offsets[1:], neighbours, weights, np.zeros(n))

    def copy(first: int, last: int) -> tuple[bool, int]:
        span = slice(offsets[first], offsets[last])
        neighbours[span], weights[span] = indices[span], values[span]
        return _audit(first, last, graph, weights.view(np.uint64))

    valid, balances = zip(*over_blocks(copy, n, len(indices)), strict=True)
    return graph if all(valid) and sum(balances) % 2**64 == 0 else None


def read_only(values: NDArray[Any], dtype: type) -> NDArray[Any]:
    """A read-only view, so that one compiled kernel serves NumPy's memory and Arrow's."""
    view: NDArray[Any] = np.ascontiguousarray(values, dtype).view()
    view.flags.writeable = False
    return view


def _deal(
    nodes: range, shift: int, source: Indices, target: Indices, weights: Floats | None
) -> tuple[_Entries, Offsets]:
    """The entries grouped by bucket, and the bounds of the buckets."""
    source, target = read_only(source, np.int32), read_only(target, np.int32)
    weights = read_only(np.empty(0) if weights is None else weights, np.float64)
    buckets, rows = (max(len(nodes) - 1, 0) >> shift) + 1, len(source)
    layout = nodes.start, nodes.stop, shift

    def count(first: int, last: int) -> tuple[int, Offsets]:
        counts = np.zeros(buckets, np.int64)
        _count(source[first:last], target[first:last], layout, counts)
        return first, counts

    blocks = dict(over_blocks(count, rows, rows))
    counts = np.array(list(blocks.values()))
    bounds = np.concatenate([[0], counts.sum(axis=0).cumsum()])
    cursors = dict(zip(blocks, bounds[:-1] + counts.cumsum(axis=0) - counts, strict=True))
    size = int(bounds[-1])
    entries = _Entries(np.empty(size, np.uint16), np.empty(size, np.int32), np.empty(size))

    def scatter(first: int, last: int) -> None:
        block = slice(first, last)
        _scatter(source[block], target[block], weights[block], layout, cursors[first], entries)

    over_blocks(scatter, rows, rows)
    return entries, bounds


def _close_gaps(array: Indices | Floats, bounds: Offsets, packed_bounds: Offsets) -> None:
    """Slide each bucket down over the room that merged repeats left, and free the tail."""
    view = array.data  # a memoryview moves overlapping ranges without a temporary copy
    spans = bounds[:-1].tolist(), packed_bounds[:-1].tolist(), np.diff(packed_bounds).tolist()
    for old, new, size in zip(*spans, strict=True):
        if old != new:
            view[new : new + size] = view[old : old + size]
    view.release()
    array.resize(packed_bounds[-1], refcheck=False)


@bare_kernel
def _audit(first: int, last: int, graph: Adjacency, weight_bits: Keys) -> tuple[bool, int]:
    """Whether the rows are valid, and their sum of hashes. Fills in their degrees."""
    valid, balance, n = True, 0, len(graph.start)
    for node in range(first, last):
        previous, total = -1, 0.0
        for edge in range(np.uint64(graph.start[node]), np.uint64(graph.end[node])):
            other, weight = graph.neighbours[edge], graph.weights[edge]
            valid &= (previous < other) & (other < n) & (other != node) & (weight > 0)
            pair = np.uint64(min(node, other) << 32 | max(node, other))
            digest: Any = np.int64(mix(mix(pair) ^ weight_bits[edge]))
            balance += digest if node < other else -digest
            previous, total = other, total + weight
        graph.degree[node] = total
        valid &= total < np.inf
    return valid, balance


@bare_kernel
def _count(source: Indices, target: Indices, layout: _Layout, counts: Offsets) -> None:
    low, high, shift = layout
    for row in range(len(source)):
        if source[row] != target[row]:
            for node in (source[row], target[row]):
                if low <= node < high:
                    counts[np.uint32((node - low) >> shift)] += 1


@bare_kernel
def _scatter(
    source: Indices,
    target: Indices,
    weights: Floats,
    layout: _Layout,
    cursor: Offsets,
    out: _Entries,
) -> None:
    rows, neighbours, out_weights = out
    low, high, shift = layout
    for row in range(len(source)):
        node, other = source[row], target[row]
        if node == other:
            continue
        for _ in range(2):
            if low <= node < high:
                bucket = np.uint32((node - low) >> shift)
                slot = np.uint64(cursor[bucket])
                cursor[bucket] += 1
                rows[slot] = (node - low) & ((1 << shift) - 1)
                neighbours[slot] = other
                if len(weights):
                    out_weights[slot] = weights[row]
            node, other = other, node


@bare_kernel
def _sort_buckets(
    first: int,
    last: int,
    bounds: Offsets,
    entries: _Entries,
    shift: int,
    node_bits: int,
    weighted: bool,
    keep_last: bool,
    key_space: Offsets,
    weight_space: Floats,
    cursor: Offsets,
    lengths: Offsets,
    degree: Floats,
) -> None:
    """Sort each bucket by (row, neighbour), and pack its merged entries at its front."""
    passes = (shift + node_bits) // _DIGIT_BITS + 1
    bits = (shift + node_bits + passes - 1) // passes
    mask = (1 << bits) - 1
    for bucket in range(first, last):
        rows = entries.rows[bounds[bucket] : bounds[bucket + 1]]
        neighbours = entries.neighbours[bounds[bucket] : bounds[bucket + 1]]
        weights = entries.weights[bounds[bucket] : bounds[bucket + 1]]
        size = len(rows)
        keys, values = key_space[0], weights
        for entry in range(size):
            keys[entry] = np.int64(rows[entry]) << node_bits | neighbours[entry]

        for digit in range(passes):
            low = digit * bits
            sorted_keys, sorted_values = key_space[1 - digit % 2], weight_space[digit % 2]
            for value in range(mask + 1):
                cursor[value] = 0
            for entry in range(size):
                cursor[np.uint64(keys[entry] >> low & mask)] += 1
            before = 0
            for value in range(mask + 1):
                cursor[value], before = before, before + cursor[value]
            for entry in range(size):
                place = np.uint64(keys[entry] >> low & mask)
                slot = np.uint64(cursor[place])
                cursor[place] += 1
                sorted_keys[slot] = keys[entry]
                if weighted:
                    sorted_values[slot] = values[entry]
            keys, values = sorted_keys, sorted_values

        filled, weight = 0, 0.0
        for entry in range(size):
            weight = (0.0 if keep_last else weight) + (values[entry] if weighted else 1.0)
            if entry + 1 < size and keys[entry + 1] == keys[entry]:
                continue
            if weight > 0:
                node = np.uint64((bucket << shift) + (keys[entry] >> node_bits))
                neighbours[np.uint64(filled)] = keys[entry] & ((1 << node_bits) - 1)
                weights[np.uint64(filled)] = weight
                lengths[node] += 1
                degree[node] += weight
                filled += 1
            weight = 0.0
