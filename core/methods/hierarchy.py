"""Nested communities. The leaves are a graph's smallest communities, and each level above them
holds the smallest communities of the graph between the clusters below."""

from collections.abc import Callable

import numpy as np

from warmcut.core.base.adjacency import Adjacency
from warmcut.core.base.arrays import Flags, Floats, Indices, Offsets
from warmcut.core.base.compiled import bare_kernel
from warmcut.core.base.groups import (
    components_within,
    group_sums,
    label_count,
    lift,
    renumber,
    spread,
)
from warmcut.core.base.units import in_own_units
from warmcut.core.community.codes import Parts, x_log_x
from warmcut.core.community.level import Level
from warmcut.core.methods.compressive import compressive
from warmcut.core.methods.options import MethodOptions

# The chance communities of a random graph shorten its walk by less, from a mean degree of 4 up.
WALK_SAVING = 1 / 5


def nested_labels(graph: Adjacency, most: int | None, seed: int) -> list[Indices]:
    """One partition for each level, coarsest first, with −1 for the nodes without edges.

    The last has no cluster of over `most` nodes.
    """
    nodes = np.where(graph.degree > 0, np.arange(graph.n, dtype=np.int32), np.int32(-1))
    if not graph.degree.any():
        return [nodes]
    between = graph = in_own_units(graph)
    levels: list[Indices] = []
    edge = float(graph.degree.sum()) / graph.entries
    while between.entries:
        groups = smallest_communities(between, edge if levels else None, seed)
        between = Level.by_volume(between).quotient(groups).graph
        nodes = spread(groups, nodes)
        # Above the leaves, whole components tell nothing new.
        if between.entries or not levels:
            levels.insert(0, renumber(nodes))
    if most is not None and group_sums(levels[-1]).max() > most:
        levels.append(capped(graph, levels[-1], most, seed))
    return levels


def smallest_communities(graph: Adjacency, edge: float | None, seed: int) -> Indices:
    """Cluster each component, then each cluster, and so on while the splits compress them.

    An entry counts as one edge, or as its weight over `edge`.
    """

    def split(inner: Adjacency, parents: Indices) -> Indices:
        edges = (inner.degree / edge if edge else inner.end - inner.start) / 2
        return _real_parts(inner, parents, group_sums(parents, edges), seed)

    return _divided(graph, components_within(graph, np.zeros(graph.n, np.int32)), 1, split)


def capped(graph: Adjacency, labels: Indices, most: int, seed: int) -> Indices:
    """Split the clusters of over `most` nodes, whether or not their parts are real."""

    def split(inner: Adjacency, parents: Indices) -> Indices:
        parts = _cluster_each(inner, parents, seed)
        return _carved(inner, parts, (np.bincount(lift(parents, parts)) == 1)[parents], most)

    return _divided(graph, labels, most, split)


def _divided(
    graph: Adjacency, labels: Indices, most: int, split: Callable[[Adjacency, Indices], Indices]
) -> Indices:
    """`split` the clusters of over `most` nodes, and then their parts, until none splits."""
    nodes, parts, labels = np.arange(graph.n), labels, labels.copy()
    is_open = parts >= 0
    while len(left := np.flatnonzero(is_open & (group_sums(parts)[parts] > most))):
        graph, nodes = graph.subgraph(left.astype(np.int32), parts), nodes[left]
        parents = renumber(parts[left])
        parts = split(graph, parents)
        labels[nodes] = label_count(labels) + parts
        is_open = (np.bincount(lift(parents, parts)) > 1)[parents]
    return renumber(labels)


def _real_parts(graph: Adjacency, parents: Indices, edges: Floats, seed: int) -> Indices:
    """The parts of each parent, if they are real."""
    labels = _cluster_each(graph, parents, seed)
    level = Level.by_volume(graph).quotient(labels)
    owner, size = lift(parents, labels), group_sums(labels)
    edge = group_sums(parents, graph.degree) / edges / 2
    while True:
        parts = Parts(owner, size, level.mass, level.graph.degree)
        merged = _mended(parts, level.graph, edge)
        if label_count(merged) == level.n:
            break
        labels, level = merged[labels], level.quotient(merged)
        owner, size = lift(owner, merged), group_sums(merged, size)
    visits = group_sums(parents, x_log_x(graph.degree))
    is_kept = is_real(parts, edges, visits)[parents]
    return renumber(np.where(is_kept, labels, parents + np.int32(level.n)))


def is_real(parts: Parts, edges: Floats, visits: Floats) -> Flags:
    """Whether each graph's parts describe its edges, or a walk along them, in fewer bits.

    The first needs over two edges at a node to tell anything, so trees and cycles need the second.
    """
    return (parts.edge_code_saving(edges) > 0) | (parts.walk_code_saving(visits) > WALK_SAVING)


def _mended(parts: Parts, between: Adjacency, edge: Floats) -> Indices:
    """Unite pairs of parts that neither code tells apart.

    Modularity halves a large community that shares its parent with a small one.
    """
    one, other, link = between.pairs()
    change, pairs = parts.walk_code_change(one, other, link), parts.pairs(one, other, link)
    saving = pairs.edge_code_saving(pairs.total(pairs.volume) / edge[parts.owner[one]] / 2)
    alike = np.flatnonzero((change < 0) & (saving <= 0))
    alike = alike[np.argsort(change[alike], kind="stable")]
    partner = np.arange(between.n, dtype=np.int32)
    _match(one[alike], other[alike], partner)
    return renumber(np.minimum(partner, np.arange(between.n, dtype=np.int32)))


@bare_kernel
def _match(ones: Indices, others: Indices, partner: Indices) -> None:
    for at in range(len(ones)):
        one, other = ones[at], others[at]
        if partner[one] == one and partner[other] == other:
            partner[one], partner[other] = other, one


def _cluster_each(graph: Adjacency, parents: Indices, seed: int) -> Indices:
    """Cluster each parent as a graph of its own, all in one run. No edge joins two of them.

    Its modularity expects dᵢdⱼ / vol(parent) between two nodes, so masses are d / √vol(parent).
    """
    volumes = group_sums(parents, graph.degree)
    level, options = at_scales(graph, graph.degree / np.sqrt(volumes)[parents], seed)
    return np.asarray(compressive(level, options).labels)


def at_scales(graph: Adjacency, mass: Floats, seed: int) -> tuple[Level, MethodOptions]:
    """What makes modularity expect the weight `mass[i] * mass[j]` between two nodes.

    One iteration is enough: more would shorten the leaves' code by under 1%.
    """
    volume, total = float(graph.degree.sum()), float(mass.sum())
    options = MethodOptions(resolution=total**2 / volume, seed=seed, iterations=1)
    return Level(graph, mass * (volume / total)), options


def _carved(graph: Adjacency, parts: Indices, chosen: Flags, most: int) -> Indices:
    """Cut the parts of the `chosen` nodes into connected pieces of even size, at most `most`.

    These have no communities to go by: they are cliques, stars and the like.
    """
    sizes = np.bincount(parts)[parts]
    room, nodes = -(-sizes // -(-sizes // most)), np.flatnonzero(chosen)
    pieces = np.where(chosen, np.int32(-1), parts + np.int32(graph.n))
    seeds = nodes[np.argsort(-graph.degree[nodes], kind="stable")]
    _grow(graph, seeds, room, pieces, np.empty(most, np.int64))
    return renumber(pieces)


@bare_kernel
def _grow(graph: Adjacency, seeds: Offsets, room: Offsets, pieces: Indices, queue: Offsets) -> None:
    for seed in seeds:
        if pieces[seed] >= 0:
            continue
        pieces[seed], queue[0], head, tail = seed, seed, 0, 1
        while head < tail < room[seed]:
            for edge in range(graph.start[queue[head]], graph.end[queue[head]]):
                node = graph.neighbours[edge]
                if pieces[node] < 0 and tail < room[seed]:
                    pieces[node], queue[tail] = seed, node
                    tail += 1
            head += 1
