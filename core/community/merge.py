"""Greedy merges of clusters: down to a number of them, or up to a size."""

import numpy as np

from warmcut.core.base.arrays import Flags, Floats, Indices
from warmcut.core.base.compiled import bare_kernel
from warmcut.core.base.groups import group_sums, label_count, lift, renumber, spread
from warmcut.core.community.coarsen import Tally
from warmcut.core.community.level import AnyLevel, Labels, Level
from warmcut.core.community.moves import Partition, Rules, best_cluster, transfer
from warmcut.core.community.objective import Objective

# An island with less than this share of a mean cluster's volume counts as no cluster.
SMALL_COMPONENT = 0.1
# One in this many of the merges that remain is made before gains are worked out anew.
MERGE_BATCH = 4


def small_components(clusters: Level, k: int) -> Flags:
    """Which of the clusters are islands too small to deserve one of k places."""
    light = clusters.mass < SMALL_COMPONENT * clusters.volume / k
    return np.asarray(light & (clusters.graph.degree == 0))


def merge_communities(communities: Level, k: int, objective: Objective, light: Flags) -> Indices:
    """Merge down to k. The `light` islands join afterwards, or together they would take a place."""
    rank = np.lexsort((-communities.mass, light))
    count = max(k, int(np.count_nonzero(~light)))
    kept, rest = rank[:count].astype(np.int32), rank[count:]
    grouping = np.empty(len(rank), np.int32)
    main = Level(communities.graph.subgraph(kept), communities.mass[kept])
    grouping[kept] = merge_and_move(main, k, objective)
    held = np.bincount(grouping[kept], main.mass).astype(np.float64)
    grouping[rest] = _deal(communities.mass[rest], held)
    return grouping


def connect(level: AnyLevel, labels: Labels, least: int, rules: Rules) -> Labels:
    """Make the clusters connected, and of `least` nodes or more unless they are whole islands.

    If the `rules` keep their number, a cluster keeps its heaviest part and any whole islands.
    """
    parts = level.components_within(labels)
    if rules.may_empty:
        if least == 1:
            return parts
        sizes = level.ask(group_sums, parts)
        merged = absorb_small(level.quotient(parts), sizes, least, rules.objective)
        return level.run(spread, merged, parts)
    owner = level.ask(lift, labels, parts)
    if len(owner) == label_count(owner):
        return parts
    pieces, is_heaviest = level.quotient(parts), np.zeros(len(owner))
    by_mass = np.argsort(pieces.mass, kind="stable").astype(np.int32)
    heaviest = lift(by_mass, owner[by_mass])
    is_heaviest[heaviest] = 1
    merged = absorb_small(pieces, is_heaviest, 1, rules.objective)
    names = lift(owner, merged)
    names[merged[heaviest]] = owner[heaviest]
    return level.run(spread, renumber(names[merged]), parts)


def merge_and_move(level: Level, k: int, objective: Objective) -> Indices:
    """Merge down to k in stages, and move nodes at every stage on the way back."""
    if level.graph.n <= k:
        return level.singletons()
    groups = merge_down(level, max(k, level.graph.n // MERGE_BATCH), objective)
    labels = merge_and_move(level.quotient(groups), k, objective)[groups]
    return level.move(labels, Rules(objective, may_empty=False))


def merge_down(level: Level, k: int, objective: Objective) -> Indices:
    """Unite the level's nodes into k clusters, the most gainful merges first."""
    labels = level.singletons()
    while (excess := level.graph.n - k) > 0:
        gains = np.empty(level.graph.n)
        partners = _island_partners(level, objective, gains)
        _offer(level, objective, level.singletons(), partners, gains, apply=False)
        chosen = np.argsort(-gains, kind="stable")[: -(-excess // MERGE_BATCH)].astype(np.int32)
        merged = _merge(level, objective, chosen[gains[chosen] > -np.inf], partners)
        labels, level = merged[labels], level.quotient(merged)
    return labels


def absorb_small(level: Level, sizes: Floats, least: int, objective: Objective) -> Indices:
    """Unite each node of a size below `least` with its best neighbour, until none has one."""
    labels = level.singletons()
    while len(small := np.flatnonzero((sizes < least) & (level.graph.degree > 0))):
        smallest_first = small[np.argsort(sizes[small], kind="stable")].astype(np.int32)
        merged = _merge(level, objective, smallest_first, level.singletons())
        labels, level = merged[labels], level.quotient(merged)
        sizes = np.bincount(merged, sizes).astype(np.float64)
    return labels


def _deal(masses: Floats, held: Floats) -> Indices:
    """Share out islands among clusters that already hold some mass.

    The lightest cluster is filled until it is twice the heaviest, then the next, so that few
    clusters are diluted and none becomes a giant.
    """
    order = np.argsort(held, kind="stable").astype(np.int32)
    full = max(2 * held.max(), (held.sum() + masses.sum()) / len(held))
    middles = np.cumsum(masses) - masses / 2
    places = np.searchsorted(np.cumsum(full - held[order]), middles)
    return np.asarray(order[places.clip(max=len(held) - 1)])


def _island_partners(level: Level, objective: Objective, gains: Floats) -> Indices:
    """Whom each node joins if it has no neighbour: the next in mass. Fills in those `gains`."""
    order = np.argsort(level.mass, kind="stable")
    ranks = np.arange(len(order))
    partners = np.empty(len(order), np.int32)
    partners[order] = order[np.where(ranks ^ 1 < len(order), ranks ^ 1, 0)]
    shares = level.mass / level.mass.sum()
    if not objective.ratio:
        gains[:] = -objective.penalty * level.mass * level.mass[partners]
    else:
        # Islands have no cut, so they stay apart for as long as anything else can merge.
        gains[:] = -np.inf if level.graph.degree.any() else -shares * shares[partners]
    return partners


def _merge(level: Level, objective: Objective, nodes: Indices, partners: Indices) -> Indices:
    return renumber(_offer(level, objective, nodes, partners, np.empty(len(partners)), apply=True))


def _offer(
    level: Level,
    objective: Objective,
    nodes: Indices,
    partners: Indices,
    gains: Floats,
    apply: bool,
) -> Indices:
    """Run `_join` with every node in a cluster of its own, and return the labels after it."""
    alone = Partition.of(level, level.singletons(), objective)
    _join(level, alone, Rules(objective), nodes, partners, gains, Tally.of(level.n), apply)
    return alone.labels


@bare_kernel
def _join(
    level: Level,
    partition: Partition,
    rules: Rules,
    nodes: Indices,
    partners: Indices,
    gains: Floats,
    tally: Tally,
    apply: bool,
) -> None:
    """For each node that is still alone, note the gain of its best merge, or `apply` that."""
    for node in nodes:
        if partition.totals[node].size > 1:
            continue
        best, gain, _ = best_cluster(level, partition, rules, node, tally)
        if best == node:
            best = np.uint32(partition.labels[partners[node]])
        else:
            gains[node] = gain
        if apply:
            transfer(level, partition, rules, node, best)
