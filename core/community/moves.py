"""Local moves: each node goes to the neighbouring cluster that gains most."""

from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from warmcut.core.base.adjacency import AHEAD, neighbour_ahead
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


class Partition(NamedTuple):
    """Labels, with the totals of each cluster that moves read and keep up to date.

    Every node with edges has a label of 0 or more. Only the ratio cut reads `cut`.
    """

    labels: Indices
    size: Indices
    mass: Floats
    cut: Floats

    @classmethod
    def of(
        cls, level: "Level", labels: Indices, objective: Objective, spare: int = 0
    ) -> "Partition":
        """The totals of `labels`, which moves will change in place, and `spare` empty clusters."""
        used = label_count(labels)
        count = used + spare
        partition = cls(labels, np.zeros(count, np.int32), np.zeros(count), np.zeros(count))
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
    all_alone = np.count_nonzero(partition.size) == level.n
    tally = Tally.of(len(partition.size))
    _move(level, partition, rules, queue, len(active), bool(all_alone), woken, tally)


@bare_kernel
def _add_totals(mass: Floats, partition: Partition) -> None:
    for node, label in enumerate(partition.labels):
        if label >= 0:
            partition.size[label] += 1
            partition.mass[label] += mass[node]


@inlined
def best_cluster(
    level: "Level", partition: Partition, rules: Rules, node: int, tally: Tally
) -> tuple[int, float, float, float, float]:
    """The best other cluster next to a node, with the gain of joining it and the weight to it;
    then that gain and weight for the node's own cluster."""
    links, linked = tally
    own, mass, cut = partition.labels[node], level.mass[node], level.graph.degree[node]
    previous, switching_cost = (
        (rules.previous[node], rules.switching_cost[node]) if len(rules.previous) else (-1, 0.0)
    )
    found = add_links(level.graph, node, partition.labels, partition.mass, tally, 0)

    own_link, own_gain = links[own], switching_cost * (own == previous)
    if partition.size[own] > 1:
        rest_mass, rest_cut = partition.mass[own] - mass, partition.cut[own] - cut + 2 * own_link
        own_gain += join_gain(rules.objective, own_link, mass, cut, rest_mass, rest_cut)

    best, best_gain, best_link = own, -np.inf, 0.0
    for at in range(found):
        other = np.uint32(linked[at])
        link, links[other] = links[other], 0
        gain = switching_cost * (other == previous) + join_gain(
            rules.objective, link, mass, cut, partition.mass[other], partition.cut[other]
        )
        # Selections, as the processor could not predict a branch.
        better = (gain > best_gain) & (other != own)
        best, best_link = linked[at] if better else best, link if better else best_link
        best_gain = gain if better else best_gain
    return best, best_gain, best_link, own_gain, own_link


@inlined
def transfer(
    level: "Level", partition: Partition, node: int, target: int, link: float, own_link: float
) -> None:
    own, mass, cut = partition.labels[node], level.mass[node], level.graph.degree[node]
    partition.labels[node] = target
    partition.size[own] -= 1
    partition.size[target] += 1
    partition.mass[own] -= mass
    partition.mass[target] += mass
    partition.cut[own] -= cut - 2 * own_link
    partition.cut[target] += cut - 2 * link


@inlined
def is_anchored(level: "Level", partition: Partition, penalty: float, node: int) -> bool:
    """Whether no cluster could gain more modularity than the node's own, even with all the weight
    that the node has elsewhere. That takes one sum, where finding the best takes a tally."""
    graph, own, inside = level.graph, partition.labels[node], 0.0
    if partition.size[np.uint32(own)] <= graph.end[node] - graph.start[node]:
        return False  # seldom so in a cluster this small, so the sum would be wasted
    for edge in range(np.uint64(graph.start[node]), np.uint64(graph.end[node])):
        prefetch(partition.labels, neighbour_ahead(graph, edge, 2 * AHEAD))
        inside += graph.weights[edge] * (partition.labels[np.uint32(graph.neighbours[edge])] == own)
    expected = penalty * level.mass[node] * (partition.mass[np.uint32(own)] - level.mass[node])
    return bool(inside - expected >= graph.degree[node] - inside)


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
    graph, labels, size = level.graph, partition.labels, partition.size
    vacant = 0 if rules.may_found else len(size)
    plain = not rules.objective.ratio and not len(rules.previous)
    for sweep in range(rules.sweeps):
        gained, nodes = 0.0, queue[:count]
        # Nodes that all start alone nearly all move, so all get a second turn.
        waking = sweep < rules.sweeps - 1 and (sweep > 0 or not all_alone)
        for at in range(count):
            node: Any = np.uint32(nodes[at])
            woken[node] = False
            members = size[np.uint32(labels[node])] if labels[node] >= 0 else 0
            if members <= 1 - rules.may_empty:
                continue
            if plain and is_anchored(level, partition, rules.objective.penalty, node):
                continue
            best, gain, link, stay, own_link = best_cluster(level, partition, rules, node, tally)
            if gain < 0 and stay < 0:
                while vacant < len(size) and size[vacant]:
                    vacant += 1
                if vacant < len(size):
                    best, gain, link = vacant, 0.0, 0.0
            if gain - stay > _NEGLIGIBLE * (graph.degree[node] + abs(stay)):
                transfer(level, partition, node, best, link, own_link)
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
