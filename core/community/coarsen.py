"""From groups of nodes to a smaller graph: Leiden's refinement, and the quotient."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from warmcut.core.base.adjacency import AHEAD, CACHED, Adjacency, neighbour_ahead, prefetch_row
from warmcut.core.base.arrays import Flags, Floats, Indices, Offsets
from warmcut.core.base.compiled import bare_kernel, inlined
from warmcut.core.base.groups import Groups, renumber
from warmcut.core.base.simd import prefetch
from warmcut.core.base.threads import over_blocks


class Tally(NamedTuple):
    """Scratch space for `add_links`. Whoever reads a sum in `links` sets it back to zero."""

    links: Floats
    linked: Indices

    @classmethod
    def of(cls, clusters: int, nodes: int = 0) -> "Tally":
        return cls(np.zeros(clusters), np.empty(max(clusters, nodes) + 1, np.int32))


def quotient(graph: Adjacency, mass: Floats, labels: Indices) -> tuple[Adjacency, Floats]:
    """The graph whose node c stands for the nodes with label c, and the masses of those nodes."""
    groups = Groups.of(labels)
    count = groups.total
    offsets, group_mass = np.zeros(count + 1, np.int64), np.zeros(count)
    _measure_groups(graph, mass, labels, offsets, group_mass)
    edges = np.zeros(offsets[-1], np.int32), np.empty(offsets[-1])
    coarse = Adjacency(offsets[:-1], offsets[:-1].copy(), *edges, np.empty(count))

    def link(first: int, last: int) -> None:
        _link_groups(first, last, graph, groups, coarse, Tally.of(count))

    over_blocks(link, count, scratch_work(len(graph.neighbours), count))
    return coarse, group_mass


def scratch_work(work: int, scratch: int) -> int:
    """`work`, scaled down so that each block outweighs clearing its own `scratch` items."""
    return work // (1 + (scratch >> 14))


def refine(
    graph: Adjacency, mass: Floats, labels: Indices, penalty: float, order: Indices
) -> Indices:
    """Split each cluster into small connected groups, so that these can move as one.

    In the given `order`, each node that is still alone joins the group in its own cluster that
    gains most modularity.
    """
    roots, joined = np.arange(graph.n, dtype=np.int32), np.zeros(graph.n, np.bool_)
    _join_groups(graph, labels, penalty, order, roots, mass.copy(), joined, Tally.of(graph.n))
    return renumber(roots)


@inlined
def add_links(
    graph: Adjacency, node: int, labels: Indices, totals: NDArray[Any], tally: Tally
) -> int:
    """Add the node's weight to each cluster into the tally, and return how many it lists.

    It lists a cluster for each edge, which is quicker than asking whether that is new. `totals` is
    only fetched, for a caller that will read it for those clusters.
    """
    links, linked = tally
    first, last = np.uint64(graph.start[node]), np.uint64(graph.end[node])
    for edge in range(first, last):
        if len(labels) > CACHED:
            prefetch(labels, neighbour_ahead(graph, edge, 2 * AHEAD))
            soon = labels[neighbour_ahead(graph, edge, AHEAD)]
            prefetch(links, soon)
            prefetch(totals, soon)
        label = np.uint32(labels[np.uint32(graph.neighbours[edge])])
        linked[edge - first] = label
        links[label] += graph.weights[edge]
    return int(graph.end[node] - graph.start[node])


@bare_kernel
def _measure_groups(
    graph: Adjacency, mass: Floats, labels: Indices, offsets: Offsets, group_mass: Floats
) -> None:
    for node, label in enumerate(labels):
        if label >= 0:
            offsets[label + 1] += graph.end[node] - graph.start[node]
            group_mass[label] += mass[node]
    for group in range(len(group_mass)):
        offsets[group + 1] = offsets[group] + min(offsets[group + 1], len(group_mass))


@bare_kernel
def _link_groups(
    first: int, last: int, graph: Adjacency, groups: Groups, coarse: Adjacency, tally: Tally
) -> None:
    (links, linked), (labels, offsets, members) = tally, groups
    for group in range(first, last):
        found: Any = np.uint64(0)
        for at in range(offsets[group], offsets[group + 1]):
            prefetch_row(graph, members, at)
            node = np.uint32(members[at])
            for edge in range(np.uint64(graph.start[node]), np.uint64(graph.end[node])):
                # Without a branch, which the processor could not predict.
                linked[found] = label = np.uint32(labels[np.uint32(graph.neighbours[edge])])
                found += np.uint64(links[label] == 0)
                links[label] += graph.weights[edge]
        filled, degree, links[group] = np.uint64(coarse.start[group]), 0.0, 0.0
        for at in range(found):
            other = np.uint32(linked[at])
            coarse.neighbours[filled], coarse.weights[filled] = other, links[other]
            filled += np.uint64(other != group)
            degree, links[other] = degree + links[other], 0.0
        coarse.end[group], coarse.degree[group] = filled, degree


@bare_kernel
def _join_groups(
    graph: Adjacency,
    labels: Indices,
    penalty: float,
    order: Indices,
    roots: Indices,
    mass: Floats,
    joined: Flags,
    tally: Tally,
) -> None:
    links, linked = tally
    for at in range(len(order)):
        node: Any = np.uint32(order[at])
        if joined[node]:
            continue
        best, best_gain = node, 0.0
        for place in range(add_links(graph, node, roots, mass, tally)):
            root = np.uint32(linked[place])
            gain = (links[root] - penalty * mass[node] * mass[root]) * (
                labels[root] == labels[node]
            )
            best, best_gain = root if gain > best_gain else best, max(gain, best_gain)
            links[root] = 0
        if best != node:
            roots[node], joined[best] = best, True
            mass[best] += mass[node]
