"""Local moves: each node goes to the neighbouring cluster that gains most."""

from typing import NamedTuple

import numpy as np

from warmcut.core.base.adjacency import prefetch_row
from warmcut.core.base.arrays import Flags, Floats, Indices
from warmcut.core.base.compiled import bare_kernel, inlined
from warmcut.core.base.groups import renumber
from warmcut.core.base.threads import is_shared, over_blocks
from warmcut.core.community.coarsen import Level, Tally, add_links, scratch_work
from warmcut.core.community.objective import Objective, join_gain

# A gain below this share of a node's weight is rounding, and could make it move for ever.
_NEGLIGIBLE = 1e-12
_MOST_SWEEPS = 50
# A sweep that adds less than this share to the gain so far is not followed by a whole pass.
_TAIL = 0.05


class Partition(NamedTuple):
    """Labels, with the totals of each cluster that moves read and keep up to date.

    Every node with edges has a label of 0 or more. Only the ratio cut reads `cut`.
    """

    labels: Indices
    size: Indices
    mass: Floats
    cut: Floats

    @classmethod
    def of(cls, level: Level, labels: Indices, objective: Objective, spare: int = 0) -> "Partition":
        """The totals of `labels`, which moves will change in place, and `spare` empty clusters."""
        count = int(labels.max(initial=-1)) + 1 + spare
        partition = cls(labels, np.zeros(count, np.int32), np.zeros(count), np.zeros(count))
        _add_totals(level.mass, partition)
        if objective.ratio:
            partition.cut[: count - spare] = level.quotient(labels).graph.degree
        return partition


class Rules(NamedTuple):
    """What a move must gain, and whether it may change the number of clusters."""

    objective: Objective
    may_empty: bool = True
    may_found: bool = False  # a node may leave for one of the partition's empty clusters
    # Node i gains `switching_cost[i]` by being in cluster `previous[i]`, so ties move no one.
    previous: Indices = np.empty(0, np.int32)
    switching_cost: Floats = np.empty(0)


def move_nodes(
    level: Level,
    partition: Partition,
    rules: Rules,
    active: Indices,
    sweeps: int = _MOST_SWEEPS,
    entries: int | None = None,
) -> float:
    """Move the `active` nodes, then the neighbours of those that moved, and so on.

    Returns the sum of the gains, as `join_gain` measures them. Give a graph's `entries` if the
    gaps between its rows must not change the outcome.
    """
    graph, clusters = level.graph, len(partition.size)
    woken, tally = np.zeros(graph.n, np.bool_), Tally.of(clusters)
    gained = 0.0

    def screen(first: int, last: int, nodes: Indices, restless: Flags) -> None:
        _sweep(first, last, level, partition, rules, nodes, restless, woken[:0], Tally.of(clusters))

    for sweep in range(sweeps):
        # Threads pick out the nodes that would move if all others stayed. One thread then moves
        # those in turn, so that every move is a true gain whatever the number of threads.
        restless = np.ones(len(active), np.bool_)
        work = scratch_work(len(active) * (entries or len(graph.neighbours)) // graph.n, clusters)
        nearly_all_move = sweep == 0 and np.count_nonzero(partition.size) * 2 > graph.n
        if is_shared(work) and not nearly_all_move:
            over_blocks(screen, len(active), work, active, restless)
            active = active[restless]
        gain = _sweep(0, len(active), level, partition, rules, active, restless, woken, tally)
        gained += gain
        active = np.flatnonzero(woken).astype(np.int32)
        # In a dense graph each move wakes every node, so the last few would cost a pass each.
        next_is_dear = is_shared(work) and 2 * len(active) > graph.n
        if not len(active) or (next_is_dear and gain < _TAIL * gained):
            break
        woken[active] = False
    return gained


def local_moves(level: Level, labels: Indices, rules: Rules, sweeps: int = _MOST_SWEEPS) -> Indices:
    """New labels 0..k−1, after moves that begin with every node."""
    partition = Partition.of(level, labels.copy(), rules.objective)
    move_nodes(level, partition, rules, np.arange(len(labels), dtype=np.int32), sweeps)
    return renumber(partition.labels)


@bare_kernel
def _add_totals(mass: Floats, partition: Partition) -> None:
    for node, label in enumerate(partition.labels):
        if label >= 0:
            partition.size[label] += 1
            partition.mass[label] += mass[node]


@inlined
def best_cluster(
    level: Level, partition: Partition, rules: Rules, node: int, tally: Tally
) -> tuple[int, float, float, float, float]:
    """The best other cluster next to a node, with the gain of joining it and the weight to it;
    then that gain and weight for the node's own cluster."""
    links, linked = tally
    own, mass, cut = partition.labels[node], level.mass[node], level.graph.degree[node]
    previous, switching_cost = (
        (rules.previous[node], rules.switching_cost[node]) if len(rules.previous) else (-1, 0.0)
    )
    found = add_links(level.graph, node, partition.labels, links, linked, 0)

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
        if gain > best_gain and other != own:
            best, best_gain, best_link = linked[at], gain, link
    return best, best_gain, best_link, own_gain, own_link


@inlined
def transfer(
    level: Level, partition: Partition, node: int, target: int, link: float, own_link: float
) -> None:
    own, mass, cut = partition.labels[node], level.mass[node], level.graph.degree[node]
    partition.labels[node] = target
    partition.size[own] -= 1
    partition.size[target] += 1
    partition.mass[own] -= mass
    partition.mass[target] += mass
    partition.cut[own] -= cut - 2 * own_link
    partition.cut[target] += cut - 2 * link


@bare_kernel
def _sweep(
    first: int,
    last: int,
    level: Level,
    partition: Partition,
    rules: Rules,
    nodes: Indices,
    restless: Flags,
    woken: Flags,
    tally: Tally,
) -> float:
    """Mark the `restless` among `nodes`. Given room to mark the `woken`, move them as well."""
    graph, labels, size = level.graph, partition.labels, partition.size
    vacant = 0 if rules.may_found else len(size)
    gained = 0.0
    for at in range(first, last):
        prefetch_row(graph, nodes, at)
        node = nodes[at]
        restless[at] = False
        if labels[node] < 0 or (size[labels[node]] == 1 and not rules.may_empty):
            continue
        best, gain, link, stay, own_link = best_cluster(level, partition, rules, node, tally)
        if gain < 0 and stay < 0:
            while vacant < len(size) and size[vacant]:
                vacant += 1
            if vacant < len(size):
                best, gain, link = vacant, 0.0, 0.0
        restless[at] = gain - stay > _NEGLIGIBLE * (graph.degree[node] + abs(stay))
        if restless[at] and len(woken):
            transfer(level, partition, node, best, link, own_link)
            gained += gain - stay
            for edge in range(np.uint64(graph.start[node]), np.uint64(graph.end[node])):
                neighbour = np.uint32(graph.neighbours[edge])
                woken[neighbour] |= labels[neighbour] != best
    return gained
