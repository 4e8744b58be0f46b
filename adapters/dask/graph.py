"""A graph whose rows are spread over the workers in blocks.

A worker holds the edges of its own blocks only. Arrays with one number a node, such as masses
and labels, are small beside those, and travel whole.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import pairwise
from operator import getitem
from typing import Any, NamedTuple, Self

import numpy as np

from warmcut.adapters.dask.workers import Future, Workers
from warmcut.core.base.adjacency import Adjacency
from warmcut.core.base.arrays import Floats, Indices, Offsets
from warmcut.core.base.assemble import assemble
from warmcut.core.base.compiled import bare_kernel, inlined


class Block(NamedTuple):
    """The rows of the nodes from `first` on. Their neighbours count as in the whole graph."""

    first: int
    rows: Adjacency

    @property
    def span(self) -> slice:
        return slice(self.first, self.first + self.rows.n)

    def among(self, degree: Floats) -> Adjacency:
        """A graph of all nodes in which the other rows are empty. Those touch no memory."""
        start, end = np.zeros(len(degree), np.int64), np.zeros(len(degree), np.int64)
        start[self.span], end[self.span] = self.rows.start, self.rows.end
        return self.rows._replace(start=start, end=end, degree=degree)

    def owners(self) -> Indices:
        """The node whose row each entry is in."""
        nodes = np.arange(self.span.start, self.span.stop, dtype=np.int32)
        return np.repeat(nodes, self.rows.end - self.rows.start)


class Edges(NamedTuple):
    """Edge rows between positions. No weights stand for weights of 1."""

    source: Indices
    target: Indices
    weights: Floats

    @classmethod
    def joined(cls, runs: list["Edges"]) -> "Edges":
        return cls._make(map(np.concatenate, zip(*runs, strict=True)))


@dataclass(frozen=True)
class ShardedLevel:
    """Like `Level`. Block b has the rows `bounds[b]` to `bounds[b + 1]`."""

    workers: Workers
    bounds: list[int]
    blocks: list[Future]
    mass: Future
    entries: int
    linked: int  # the nodes that have mass, as an island does that has shrunk to one node
    volume: float

    @classmethod
    def of(
        cls, workers: Workers, bounds: list[int], blocks: list[Future], mass: Future = None
    ) -> Self:
        """Without `mass`, a node's mass is its degree."""
        if mass is None:
            mass = workers.run(np.concatenate, each(workers, _degree, blocks))
        *sizes, totals = workers.fetch([*each(workers, _size, blocks), workers.run(_sum, mass)])
        return cls(workers, bounds, blocks, mass, sum(sizes), *totals)

    @property
    def n(self) -> int:
        return self.bounds[-1]

    def map(self, function: Callable[..., Any], *args: Any) -> list[Future]:
        """Start `function(block, *args)` beside each block."""
        return each(self.workers, function, self.blocks, *args)


def each(
    workers: Workers, function: Callable[..., Any], held: Sequence[Future], *args: Any
) -> list[Future]:
    return [workers.run(function, one, *args, at=block) for block, one in enumerate(held)]


def transpose(workers: Workers, lists: Sequence[Future], count: int) -> list[list[Future]]:
    """For each of `count` places, that item of every list. Only the item then has to travel."""
    return [[workers.run(getitem, one, at, at=None) for one in lists] for at in range(count)]


def build_blocks(
    workers: Workers, dealt: Sequence[Future], bounds: list[int], repeats: str = "sum"
) -> list[Future]:
    """The blocks of a graph, from what `deal_edges` made of each run of its edge rows."""
    shares = transpose(workers, dealt, len(bounds) - 1)
    return [
        workers.run(_assemble_block, shares[block], first, last, bounds[-1], repeats, at=block)
        for block, (first, last) in enumerate(pairwise(bounds))
    ]


def deal_edges(edges: Edges, place: tuple[Indices, Indices], bounds: list[int]) -> list[Edges]:
    """For each block, the rows that touch it, in order. `place` renames sources and targets."""
    blocks = len(bounds) - 1
    firsts = np.full(1 << (blocks - 1).bit_length(), np.iinfo(np.int32).max, np.int32)
    firsts[:blocks] = bounds[:-1]
    source, target = place[0].take(edges.source), place[1].take(edges.target)
    # A read-only array would compile the kernel a second time.
    placed = Edges(source, target, np.require(edges.weights, requirements="W"))

    counts = np.zeros(blocks, np.int64)
    _count(placed, firsts, counts)
    starts = np.cumsum(counts + 1) - counts - 1
    room, weighted = int(counts.sum()) + blocks, len(edges.weights) > 0
    out = Edges(np.empty(room, np.int32), np.empty(room, np.int32), np.empty(room * weighted))
    _deal(placed, firsts, starts.copy(), out)
    spans = map(slice, starts, starts + counts)
    return [Edges(out.source[span], out.target[span], out.weights[span]) for span in spans]


def _assemble_block(shares: list[Edges], first: int, last: int, n: int, repeats: str) -> Block:
    source, target, weights = Edges.joined(shares)
    rows = range(first, last)
    return Block(
        first, assemble(n, source, target, weights if len(weights) else None, repeats, rows)
    )


def _degree(block: Block) -> Floats:
    return block.rows.degree


def _size(block: Block) -> int:
    return len(block.rows.neighbours)


def _sum(mass: Floats) -> tuple[int, float]:
    return int(np.count_nonzero(mass)), float(mass.sum())


@inlined
def _block_of(node: int, firsts: Indices) -> int:
    """A binary search without branches, which the processor could not predict."""
    block, step = 0, len(firsts) >> 1
    while step:
        block += step * (firsts[np.uint64(block + step)] <= node)
        step >>= 1
    return block


@bare_kernel
def _count(edges: Edges, firsts: Indices, counts: Offsets) -> None:
    for row in range(len(edges.source)):
        one, other = _block_of(edges.source[row], firsts), _block_of(edges.target[row], firsts)
        counts[np.uint64(one)] += 1
        counts[np.uint64(other)] += one != other


@bare_kernel
def _deal(edges: Edges, firsts: Indices, cursor: Offsets, out: Edges) -> None:
    """A row inside one block is written twice and kept once, so each block has a spare slot."""
    for row in range(len(edges.source)):
        source, target = edges.source[row], edges.target[row]
        one, other = _block_of(source, firsts), _block_of(target, firsts)
        for block, kept in ((one, True), (other, one != other)):
            slot = np.uint64(cursor[np.uint64(block)])
            cursor[np.uint64(block)] += kept
            out.source[slot], out.target[slot] = source, target
            if len(out.weights):
                out.weights[slot] = edges.weights[row]
