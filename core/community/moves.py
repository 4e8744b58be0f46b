"""Local moves: each node goes to the neighbouring cluster that gains most."""

from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from warmcut.core.base.adjacency import AHEAD, CACHED, Adjacency, neighbour_ahead
from warmcut.core.base.arrays import Flags, Floats, Indices
from warmcut.core.base.compiled import bare_kernel, inlined
from warmcut.core.base.groups import label_count
from warmcut.core.base.simd import prefetch
from warmcut.core.community.coarsen import Tally, add_links
from warmcut.core.community.objective import Objective, join_gain

if TYPE_CHECKING:
    from warmcut.core.community.level import Level

# A gain below this share of a node's weight is rounding, and could make it move for ever.
_NEGLIGIBLE = 1e-12
# The modularity that a sweep must gain to earn another.
TOLERANCE = 3e-4


# Side by side, so that a move finds a cluster's size where it has just read its mass.
_TOTALS = np.dtype([("mass", np.float64), ("size", np.int64)])


class Partition(NamedTuple):
    """Labels, with the totals of each cluster that moves read and keep up to date.

    Every node with edges has a label of 0 or more. Only the ratio cut keeps `cut`.
    """

    labels: Indices
    totals: NDArray[Any]
    cut: Floats

    @classmethod
    def of(
        cls, level: "Level", labels: Indices, objective: Objective, spare: int = 0
    ) -> "Partition":
        """The totals of `labels`, which moves will change in place, and `spare` empty clusters."""
        used = label_count(labels)
        count = used + spare
        partition = cls(labels, np.zeros(count, _TOTALS), np.zeros(count))
        _add_totals(level.mass, partition)
        if objective.ratio:
            partition.cut[:used] = level.quotient(labels).graph.degree
        return partition


class Rules(NamedTuple):
    """What a move must gain, and whether it may change the number of clusters."""

    objective: Objective
    may_empty: bool = True
    may_found: bool = False  # a node may leave for one of the partition's empty clusters
    sweeps: int = 50
    # Sweeps end when one gains less than this, in the units of `join_gain`.
    tolerance: float = 0.0
    # Node i gains `switching_cost[i]` by being in cluster `previous[i]`, so ties move no one.
    previous: Indices = np.empty(0, np.int32)
    switching_cost: Floats = np.empty(0)

    @classmethod
    def for_modularity(cls, volume: float, resolution: float = 1.0) -> "Rules":
        objective = Objective.modularity(volume, resolution)
        return cls(objective, may_found=True, tolerance=TOLERANCE * volume / 2)

    def keeping_k(self, gentler: Objective | None = None) -> "Rules":
        """Rules that keep the number of clusters, with the lower of two resolutions."""
        objective = min(self.objective, gentler or self.objective)
        return self._replace(objective=objective, may_empty=False, may_found=False)


def move_nodes(level: "Level", partition: Partition, rules: Rules, active: Indices) -> None:
    """Move the `active` nodes in turn, then the neighbours of those that moved, and so on."""
    woken, queue = np.zeros(level.n, np.bool_), np.empty(level.n + 1, np.int32)
    queue[: len(active)] = active
    all_alone = np.count_nonzero(partition.totals["size"]) == level.n
    tally = Tally.of(len(partition.totals), level.n)
    _move(level, partition, rules, queue, len(active), bool(all_alone), woken, tally)


@bare_kernel
def _add_totals(mass: Floats, partition: Partition) -> None:
    for node, label in enumerate(partition.labels):
        if label >= 0:
            partition.totals[label].size += 1
            partition.totals[label].mass += mass[node]


@inlined
def best_cluster(
    level: "Level", partition: Partition, rules: Rules, node: int, tally: Tally
) -> tuple[Any, float, float]:
    """The best other cluster next to a node, the gain of joining it, and the gain of staying."""
    (links, linked), (labels, totals, cuts) = tally, partition
    own: Any = np.uint32(labels[node])
    mass, cut = level.mass[node], level.graph.degree[node]
    found = add_links(level.graph, node, labels, totals, tally)
    if len(rules.previous):
        previous = np.uint32(rules.previous[node])
        if previous == own or (previous < len(links) and links[previous]):
            links[previous] += rules.switching_cost[node]

    stay = links[own]
    if totals[own].size > 1:
        rest_cut = cuts[own] - cut + 2 * stay
        stay = join_gain(rules.objective, stay, mass, cut, totals[own].mass - mass, rest_cut)

    best, best_gain, links[own] = own, -np.inf, -np.inf
    for at in range(found):
        other = np.uint32(linked[at])
        gain = join_gain(rules.objective, links[other], mass, cut, totals[other].mass, cuts[other])
        links[other] = min(links[other], 0.0)
        # Selections, as the processor could not predict a branch.
        best = other if gain > best_gain else best
        best_gain = gain if gain > best_gain else best_gain
    links[own] = 0
    return best, best_gain, stay


@inlined
def transfer(level: "Level", partition: Partition, rules: Rules, node: int, target: int) -> None:
    graph, (labels, totals, cuts) = level.graph, partition
    own = np.uint32(labels[node])
    labels[node] = target
    totals[own].size -= 1
    totals[own].mass -= level.mass[node]
    totals[target].size += 1
    totals[target].mass += level.mass[node]
    if rules.objective.ratio:
        cuts[own] -= graph.degree[node] - 2 * _link(graph, labels, node, own)
        cuts[target] += graph.degree[node] - 2 * _link(graph, labels, node, target)


@inlined
def is_anchored(level: "Level", partition: Partition, penalty: float, node: int) -> bool:
    """Whether no cluster could gain more modularity than the node's own, even with all the weight
    that the node has elsewhere. That takes one sum, where finding the best takes a tally."""
    graph, own = level.graph, np.uint32(partition.labels[node])
    if partition.totals[own].size <= graph.end[node] - graph.start[node]:
        return False  # seldom so in a cluster this small, so the sum would be wasted
    inside = _link(graph, partition.labels, node, own)
    expected = penalty * level.mass[node] * (partition.totals[own].mass - level.mass[node])
    return bool(inside - expected >= graph.degree[node] - inside)


@inlined
def _link(graph: Adjacency, labels: Indices, node: int, cluster: Any) -> float:
    """The weight between a node and a cluster."""
    link = 0.0
    for edge in range(np.uint64(graph.start[node]), np.uint64(graph.end[node])):
        if len(labels) > CACHED:
            prefetch(labels, neighbour_ahead(graph, edge, 2 * AHEAD))
        label = np.uint32(labels[np.uint32(graph.neighbours[edge])])
        link += graph.weights[edge] * (label == cluster)
    return link


@bare_kernel
def _move(
    level: "Level",
    partition: Partition,
    rules: Rules,
    queue: Indices,
    count: int,
    all_alone: bool,
    woken: Flags,
    tally: Tally,
) -> None:
    graph, labels, totals = level.graph, partition.labels, partition.totals
    vacant = 0 if rules.may_found else len(totals)
    plain = not rules.objective.ratio and not len(rules.previous)
    for sweep in range(rules.sweeps):
        gained, nodes = 0.0, queue[:count]
        # Nodes that all start alone nearly all move, so all get a second turn.
        waking = sweep < rules.sweeps - 1 and (sweep > 0 or not all_alone)
        for at in range(count):
            node: Any = np.uint32(nodes[at])
            woken[node] = False
            members = totals[np.uint32(labels[node])].size if labels[node] >= 0 else 0
            if members <= 1 - rules.may_empty:
                continue
            if plain and is_anchored(level, partition, rules.objective.penalty, node):
                continue
            best, gain, stay = best_cluster(level, partition, rules, node, tally)
            if max(gain, stay) < 0:
                while vacant < len(totals) and totals[vacant].size:
                    vacant += 1
                if vacant < len(totals):
                    best, gain = np.uint32(vacant), 0.0
            if gain - stay > _NEGLIGIBLE * (graph.degree[node] + abs(stay)):
                transfer(level, partition, rules, node, best)
                gained += gain - stay
                if waking:
                    for edge in range(np.uint64(graph.start[node]), np.uint64(graph.end[node])):
                        neighbour = np.uint32(graph.neighbours[edge])
                        woken[neighbour] |= labels[neighbour] != best
        if gained <= rules.tolerance:
            break
        if waking:
            count = 0
            for other in range(len(woken)):
                queue[np.uint64(count)] = other
                count += woken[other]
