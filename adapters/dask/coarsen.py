"""Smaller graphs from row blocks: connected pieces, small groups, and quotients."""

from typing import Any, TypeVar

import numpy as np

from warmcut.adapters.dask.graph import Block, Edges, ShardedLevel, build_blocks, deal_edges
from warmcut.adapters.dask.workers import Future
from warmcut.core.base.adjacency import Adjacency
from warmcut.core.base.arrays import Floats, Indices
from warmcut.core.base.assemble import assemble
from warmcut.core.base.compiled import bare_kernel, inlined
from warmcut.core.base.groups import find_root, group_sums, renumber
from warmcut.core.base.memory import require_room
from warmcut.core.base.noise import mix
from warmcut.core.base.threads import over_blocks
from warmcut.core.community.level import Level

Sharded = TypeVar("Sharded", bound=ShardedLevel)

# One node in this many waits to be joined, which breaks up chains and varies the groups.
_WAITING = 4


def components_within(level: ShardedLevel, labels: Future) -> Future:
    """Split each cluster into its connected pieces, by uniting the blocks' spanning forests."""
    workers, forests = level.workers, level.map(_forest, labels)
    while len(forests) > 1:
        half = -(-len(forests) // 2)
        forests = [workers.run(_united, forests[at::half], at=at) for at in range(half)]
    return workers.run(_trees, forests, labels)


def refine(level: ShardedLevel, labels: Future, penalty: float, salt: int) -> Future:
    """Small connected groups inside the clusters: each node joins its best neighbour there."""
    partners = level.map(_partners, level.mass, labels, penalty, salt)
    return level.workers.run(_trees, [level.workers.run(np.concatenate, partners)], labels)


def quotient(level: Sharded, groups: Future) -> Sharded:
    """The graph whose node c stands for the group c, on the workers."""
    workers = level.workers
    mass = workers.run(group_sums, groups, level.mass)
    bounds = workers.ask(_even_bounds, mass, len(level.blocks))
    blocks = build_blocks(workers, level.map(_deal_groups, groups, bounds), bounds)
    return level.of(workers, bounds, blocks, mass)


def fetch_quotient(level: ShardedLevel, groups: Future) -> Level:
    """The same graph, on the client."""
    workers = level.workers
    mass = workers.run(group_sums, groups, level.mass)
    shares = level.map(_links_between, level.mass, groups)
    count, *rows = workers.fetch(
        [workers.run(len, mass), *(workers.run(_rows, share, at=None) for share in shares)]
    )
    require_room(count, sum(rows))
    mass, *edges = workers.fetch([mass, *shares])
    return Level(assemble(count, *Edges.joined(edges)), mass)


def _rows(edges: Edges) -> int:
    return len(edges.source)


def _even_bounds(mass: Floats, count: int) -> list[int]:
    total = np.cumsum(mass)
    return [0, *np.searchsorted(total, total[-1] * np.arange(1, count) / count).tolist(), len(mass)]


def _deal_groups(block: Block, groups: Indices, bounds: list[int]) -> list[Edges]:
    owners, neighbours = block.owners(), block.rows.neighbours
    once = groups.take(owners) < groups.take(neighbours)
    edges = Edges(owners[once], neighbours[once], block.rows.weights[once])
    return deal_edges(edges, (groups, groups), bounds)


def _links_between(block: Block, mass: Floats, groups: Indices) -> Edges:
    """What the block's rows add to the quotient, with each pair under its smaller group."""
    return Edges(*Level(block.among(mass), mass).quotient(groups).graph.pairs())


def _forest(block: Block, labels: Indices) -> Indices:
    parent = np.arange(len(labels), dtype=np.int32)
    _unite_rows(block.first, block.rows, labels, parent)
    return parent


def _united(forests: list[Indices]) -> Indices:
    """For each node, the first node of its tree. A forest gives each node one other, or itself."""
    parent = np.arange(len(forests[0]), dtype=np.int32)
    for forest in forests:
        _unite_pairs(forest, parent)
    return parent


def _trees(forests: list[Indices], labels: Indices) -> Indices:
    return renumber(np.where(labels < 0, labels, _united(forests)))


def _partners(block: Block, mass: Floats, labels: Indices, penalty: float, salt: int) -> Indices:
    partners = np.empty(block.rows.n, np.int32)
    arguments = block.first, block.rows, mass, labels, penalty, np.uint64(salt), partners
    over_blocks(_choose, block.rows.n, len(block.rows.neighbours), *arguments)
    return partners


@inlined
def _unite(parent: Indices, one: int, other: Any) -> None:
    one, other = find_root(parent, one), find_root(parent, other)
    parent[np.maximum(one, other)] = np.minimum(one, other)


@bare_kernel
def _unite_rows(base: int, rows: Adjacency, labels: Indices, parent: Indices) -> None:
    for row in range(len(rows.start)):
        for edge in range(rows.start[row], rows.end[row]):
            node, other = base + row, np.int64(rows.neighbours[edge])
            # Each pair is in two rows, and the blocks take about half of theirs each.
            if (node < other) == ((node ^ other) & 1) and labels[node] == labels[other]:
                _unite(parent, node, other)


@bare_kernel
def _unite_pairs(forest: Indices, parent: Indices) -> None:
    for node in range(len(forest)):
        _unite(parent, node, np.int64(forest[node]))
    # A parent comes before its children, so one pass takes every node to its root.
    for node in range(len(parent)):
        parent[node] = parent[parent[node]]


@bare_kernel
def _choose(
    first: int,
    last: int,
    base: int,
    rows: Adjacency,
    mass: Floats,
    labels: Indices,
    penalty: float,
    salt: np.uint64,
    partners: Indices,
) -> None:
    for row in range(first, last):
        node = base + row
        partners[row], best, best_lot = node, 0.0, np.uint64(0)
        own_lot = mix(np.uint64(node) ^ salt)
        if own_lot % np.uint64(_WAITING) == 0:
            continue
        for edge in range(rows.start[row], rows.end[row]):
            other = rows.neighbours[edge]
            if labels[other] == labels[node]:
                gain = rows.weights[edge] - penalty * mass[node] * mass[other]
                lot = mix(own_lot ^ np.uint64(other))  # settles ties
                if gain > best or (gain == best > 0 and lot > best_lot):
                    partners[row], best, best_lot = other, gain, lot
