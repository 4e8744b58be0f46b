"""`Laplacian.step` on a row block that meets the signals one block at a time.

Each row's sum is carried from tile to tile, so it adds the same numbers in the same order as the
local kernel does. The result has the same bits, however the graph is split.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from warmcut.adapters.dask.graph import Block
from warmcut.core.base.adjacency import Adjacency
from warmcut.core.base.arrays import Floats, Indices, Keys, Offsets, Signals
from warmcut.core.base.compiled import bare_kernel
from warmcut.core.base.noise import noise
from warmcut.core.base.simd import Lanes, aligned_zeros, fill, lanes, load, store
from warmcut.core.base.threads import over_blocks
from warmcut.core.spectral.laplacian import Factors, Laplacian, add_neighbours, finish_row


class Tile(NamedTuple):
    """A block's entries in the columns of one block, which count from 0."""

    offsets: NDArray[np.uint32]
    neighbours: Indices
    weights: Floats


class Rows(NamedTuple):
    """What a block's rows of the Laplacian hold besides their edges."""

    keys: Keys
    inverse_mass: Floats
    scale: Floats
    mass: Floats

    @classmethod
    def of(cls, block: Block, tau: float, typical: float) -> "Rows":
        laplacian = Laplacian.normalized(block.rows, tau, typical)
        keys = np.arange(block.span.start, block.span.stop, dtype=np.uint64)
        return cls(keys, laplacian.inverse_mass, laplacian.scale, laplacian.scale**-2)

    def signals(self, width: int, seed: int) -> Signals:
        return noise(self.keys, self.scale, width, seed)


def cut_tiles(block: Block, bounds: list[int]) -> list[Tile]:
    tiles, cursor = [], block.rows.start.copy()
    for column in range(len(bounds) - 1):
        offsets = np.zeros(block.rows.n + 1, np.uint32)
        _measure(block.rows, cursor, bounds[column + 1], offsets)
        tiles.append(Tile(offsets, np.empty(offsets[-1], np.int32), np.empty(offsets[-1])))
        _copy(block.rows, cursor, bounds[column], tiles[-1])
    return tiles


def visit(
    tile: Tile,
    rows: Rows,
    visitor: Signals,
    carry: Signals | None,
    factors: Factors,
    *own: Signals,
) -> Signals:
    """Add one tile's product with the `visitor` to the sums in `carry`.

    The last tile is given the block's `own` x, extra and older signals, and ends the step.
    """
    count, width = len(rows.keys), visitor.shape[1]
    if visitor.ctypes.data % min(width * visitor.itemsize, 64):
        # Off the network, its rows would straddle cache lines.
        visitor, received = aligned_zeros(len(visitor), width, visitor.dtype), visitor
        visitor[:] = received
    nothing = np.empty((0, width), np.float32)
    sums = nothing if own else aligned_zeros(count, width)
    out = aligned_zeros(count if own else 0, width, visitor.dtype)
    signals = (visitor, nothing if carry is None else carry, sums, out, *(own or (out, sums, out)))
    work = len(tile.neighbours) + count * width // 4
    over_blocks(_visit, count, work, tile, rows.inverse_mass, *signals, factors, lanes(width))
    return out if own else sums


@bare_kernel
def _visit(
    first: int,
    last: int,
    tile: Tile,
    inverse_mass: Floats,
    visitor: Signals,
    carry: Signals,
    sums: Signals,
    out: Signals,
    x: Signals,
    extra: Signals,
    older: Signals,
    factors: Factors,
    like: Lanes,
) -> None:
    offsets, neighbours, weights = tile
    for node in range(first, last):
        total = load(carry, node * len(like), like) if len(carry) else fill(0.0, like)
        pull, edges = -factors[0] * inverse_mass[node], (offsets[node], offsets[node + 1])
        total = add_neighbours(total, pull, edges, neighbours, weights, visitor, like)
        if len(out):
            finish_row(total, node, 1.0, out, x, extra, older, factors, like)
        else:
            store(sums, node * len(like), total)


@bare_kernel
def _measure(rows: Adjacency, cursor: Offsets, stop: int, offsets: NDArray[np.uint32]) -> None:
    """Count each sorted row's entries from its `cursor` up to the column `stop`."""
    for node in range(len(cursor)):
        edge = cursor[node]
        while edge < rows.end[node] and rows.neighbours[np.uint64(edge)] < stop:
            edge += 1
        offsets[node + 1] = offsets[node] + edge - cursor[node]


@bare_kernel
def _copy(rows: Adjacency, cursor: Offsets, first_column: int, tile: Tile) -> None:
    for node in range(len(cursor)):
        edge = np.uint64(cursor[node])
        for slot in range(np.uint64(tile.offsets[node]), np.uint64(tile.offsets[node + 1])):
            tile.neighbours[slot] = rows.neighbours[edge] - first_column
            tile.weights[slot] = rows.weights[edge]
            edge += np.uint64(1)
        cursor[node] = edge
