"""From groups of nodes to a smaller graph: refinement and the quotient."""

from typing import NamedTuple

import numpy as np

from warmcut.core.base.adjacency import Adjacency, prefetch_row
from warmcut.core.base.arrays import Flags, Floats, Indices, Offsets
from warmcut.core.base.compiled import bare_kernel, inlined
from warmcut.core.base.groups import Groups, renumber
from warmcut.core.base.threads import over_blocks


class Tally(NamedTuple):
    """Scratch space for `add_links`. Whoever reads a sum in `links` sets it back to zero."""

    links: Floats
    linked: Indices

    @classmethod
    def of(cls, clusters: int) -> "Tally":
        return cls(np.zeros(clusters), np.empty(clusters + 1, np.int32))


class Level(NamedTuple):
    """A graph whose nodes may each stand for many. Weight inside a node is left out."""

    graph: Adjacency
    mass: Floats

    @classmethod
    def by_volume(cls, graph: Adjacency) -> "Level":
        return cls(graph, graph.degree)

    def singletons(self) -> Indices:
        return np.arange(self.graph.n, dtype=np.int32)

    def quotient(self, labels: Indices) -> "Level":
        """The graph whose node c stands for the nodes with label c."""
        groups = Groups.of(labels)
        count = groups.total
        offsets, mass = np.zeros(count + 1, np.int64), np.zeros(count)
        _measure_groups(self.graph, self.mass, labels, offsets, mass)
        room = offsets[-1]
        coarse = Adjacency(
            offsets[:-1], offsets[:-1].copy(), np.zeros(room, np.int32), np.empty(room), mass * 0
        )

        def link(first: int, last: int) -> None:
            _link_groups(first, last, self.graph, groups, coarse, Tally.of(count))

        over_blocks(link, count, scratch_work(len(self.graph.neighbours), count))
        return Level(coarse, mass)


def scratch_work(work: int, scratch: int) -> int:
    """`work`, scaled down so that each block outweighs clearing its own `scratch` items."""
    return work // (1 + (scratch >> 14))


def refine(level: Level, labels: Indices, penalty: float, order: Indices) -> Indices:
    """Split each cluster into small connected groups, so that these can move as one.

    In the given `order`, each node that is still alone joins the group in its own cluster that
    gains most modularity, as in the refinement step of the Leiden algorithm.
    """
    n = level.graph.n
    groups = Groups.of(labels[order])
    groups = Groups(labels, groups.offsets, order[groups.members])
    roots = np.where(labels < 0, labels, np.arange(n, dtype=np.int32))
    state = (roots, level.mass.copy(), np.zeros(n, np.bool_), np.zeros(n), np.empty(n, np.int32))
    over_blocks(
        _gather, groups.total, 2 * len(level.graph.neighbours), level, groups, penalty, *state
    )
    return renumber(roots)


@inlined
def add_links(
    graph: Adjacency, node: int, labels: Indices, links: Floats, linked: Indices, found: int
) -> int:
    """Add the node's weight to each cluster into `links`, and list new clusters in `linked`."""
    for edge in range(np.uint64(graph.start[node]), np.uint64(graph.end[node])):
        label = np.uint32(labels[np.uint32(graph.neighbours[edge])])
        # Without a branch, which the processor could not predict.
        linked[np.uint64(found)] = label
        found += links[label] == 0
        links[label] += graph.weights[edge]
    return found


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
    links, linked = tally
    for group in range(first, last):
        found = 0
        for at in range(groups.offsets[group], groups.offsets[group + 1]):
            prefetch_row(graph, groups.members, at)
            found = add_links(graph, groups.members[at], groups.labels, links, linked, found)
        edge, degree = coarse.start[group], 0.0
        for at in range(found):
            other = linked[at]
            if other != group:
                coarse.neighbours[edge], coarse.weights[edge] = other, links[other]
                degree += links[other]
                edge += 1
            links[other] = 0
        coarse.end[group], coarse.degree[group] = edge, degree


@bare_kernel
def _gather(
    first: int,
    last: int,
    level: Level,
    groups: Groups,
    penalty: float,
    roots: Indices,
    mass: Floats,
    joined: Flags,
    links: Floats,
    linked: Indices,
) -> None:
    # Clusters share no node, so all threads can work in the same arrays.
    graph = level.graph
    for group in range(first, last):
        base = groups.offsets[group]
        for at in range(base, groups.offsets[group + 1]):
            prefetch_row(graph, groups.members, at)
            node = groups.members[at]
            if joined[node]:
                continue
            found = base
            for edge in range(graph.start[node], graph.end[node]):
                if groups.labels[graph.neighbours[edge]] == group:
                    root = roots[graph.neighbours[edge]]
                    linked[found] = root
                    found += links[root] == 0
                    links[root] += graph.weights[edge]
            best, best_gain = node, 0.0
            for root in linked[base:found]:
                gain = links[root] - penalty * level.mass[node] * mass[root]
                if gain > best_gain:
                    best, best_gain = root, gain
                links[root] = 0
            if best != node:
                roots[node], joined[best] = best, True
                mass[best] += level.mass[node]
