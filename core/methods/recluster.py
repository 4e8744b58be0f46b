"""Clustering from earlier labels: the most modularity, less a cost for each node that moves.

Both are convex. Modularity counts for more as the labels fall behind the best partition in sight,
so they never stick, and a move costs more as more nodes move at once, so they never lurch. A split
or a merge on which a fresh run agrees is no matter of luck, and costs next to nothing.
"""

from dataclasses import dataclass, replace
from functools import reduce
from typing import Any, NamedTuple

import numpy as np

from warmcut.core.base.adjacency import Adjacency
from warmcut.core.base.arrays import Flags, Floats, Indices, Offsets
from warmcut.core.base.cuts import weight_kept
from warmcut.core.base.groups import group_sums, label_count, lift, renumber
from warmcut.core.base.units import in_own_units
from warmcut.core.community.leiden import leiden_iteration
from warmcut.core.community.level import Level, Random
from warmcut.core.community.merge import absorb_small, connect, small_components
from warmcut.core.community.moves import Rules
from warmcut.core.community.objective import Objective
from warmcut.core.community.overlap import Overlap
from warmcut.core.community.scores import ids_and_places
from warmcut.core.methods.compressive import FREE_WORK, compressive
from warmcut.core.methods.fixed_k import Found
from warmcut.core.methods.held import Held, modularity
from warmcut.core.methods.options import MethodOptions

# What a move costs, as a share of the modularity that the mean member of the cluster adds.
COST = 0.13
# Beyond this share behind the best partition, modularity counts by the cube of how far.
SLACK = 0.015
# When this share of the nodes move at once each pays double, and so on by the square. Beyond twice
# as many the communities themselves have changed, and it rises no further.
LURCH = 0.15
# Labels this close to a fresh run's are not worth a search.
CLOSE = 0.005
# Two sets of nodes are the same if they share this much of their volume.
SAME = 0.9
# Clusters that are the same as a fresh run's part or unite when the weight between them is this
# share below or above what chance would put there.
MARGIN = 0.03
# Nothing says what has changed since the user's own labels, so they yield only to evidence this
# many times as strong: a gain of so many edges, or of one part in so many of a node's weight.
PATIENCE = 3
# A graph of which this share has changed owes nothing to its earlier resolution.
NEW_GRAPH = 0.25
# A normalized cut is far cleaner than one that is this many times as large.
CLEANER = 1.5
# A graph is searched again until `FREE_WORK` entries have been visited, and at most this often.
MOST_ROUNDS = 3
MOST_PRICES = 4


class Start(NamedTuple):
    """The cluster of each node, or -1. Only `settled` nodes pay to move; `pinned` ones stay."""

    labels: Indices
    settled: Flags
    pinned: Flags
    # Under a given k: the resolution of the labels, and the share of the graph changed since.
    resolution: float = 1.0
    changed: float = 1.0

    def continued_by(self, labels: Indices) -> Indices:
        """`labels`, numbered as the clusters that they continue. New ones follow all of those."""
        overlap, n = Overlap.of(self.labels, renumber(labels)), len(labels) + 1.0
        weight = group_sums(overlap.cell, self.pinned * 10 * n + self.settled + 1 / n**2)
        numbers = overlap.predecessors(weight)
        is_new = numbers < 0
        numbers[is_new] = label_count(self.labels) + np.arange(np.count_nonzero(is_new))
        return np.asarray(numbers[overlap.new][overlap.cell])


def switching_costs(inside: Floats, mass: Floats, size: Any, penalty: float) -> Floats:
    """What a member of each cluster must gain by a move, given the weight `inside` the cluster."""
    return np.asarray(COST * (inside - penalty * mass**2 / 2).clip(0) / size.clip(1))


def recluster(
    level: Level, start: Start, options: MethodOptions, patient: bool = False
) -> tuple[Indices, Objective]:
    """New labels for nodes that all have edges, and the objective that they were found under.

    A cluster that continues one of `start` has its number, and new ones have higher numbers. With
    `options.k` there are that many, which must be no fewer than are pinned. Each is `connected`.
    Be `patient` with labels that come from the user.
    """
    k, rng = options.k, np.random.default_rng(options.seed)
    fresh = _fresh(level, options)
    rules, start = fresh.rules, _placed(level, start, options.resolution)
    proposal = np.where(start.pinned, start.labels, start.continued_by(fresh.labels))
    if not (start.settled | start.pinned).any():
        return proposal, rules.objective

    if fresh.chosen_by == "gap" and (components := _components(level, start, k)) is not None:
        return components, Objective.modularity(level.volume, start.resolution)

    rules = _steady(level, start, fresh, options) if k else rules
    rules, patience = _patience(level, start, proposal, rules, options) if patient else (rules, 0.0)
    objective = rules.objective
    cost, is_cheap, is_clear = _costs(level, start, proposal, objective, options, patience)
    held = Held(level, start.labels, cost, start.pinned)

    def fitted(labels: Indices) -> Indices:
        return held.with_k(np.where(start.pinned, start.labels, labels), proposal, k, rules)

    first, proposal = fitted(start.labels), fitted(proposal)
    labels = _whole(held, held.move(first, rules, rng), rules)
    best = modularity(level, proposal, objective)
    behind = best - modularity(level, labels, objective)
    # A fresh run that is far behind says nothing of how good the labels are.
    is_close = patience or -SLACK * abs(best) <= behind <= CLOSE * abs(best)
    rounds = min(max(FREE_WORK // max(level.entries, 1), 1), MOST_ROUNDS)
    others = [
        fitted(start.continued_by(leiden_iteration(level, labels, rules, rng)))
        for _ in range(0 if is_clear or is_close else options.iterations or rounds)
    ]
    best = max([best, *(modularity(level, each, objective) for each in others)])
    # Without this cost, spare clusters would hop from one light node to the next.
    founding = float(cost.mean()) / COST if k else 0.0
    share, slack = ((cost > 0) & ~is_cheap) / level.n, max(SLACK * abs(best), patience * behind)
    labels = _Goal(held, share, rules, best, slack, founding).mix([labels, proposal, *others], rng)
    # A catch-up that ends in a fresh run's clusters is no luck, so it goes all the way.
    if not patience and level.mass[labels == proposal].sum() >= SAME * level.volume:
        was, now, theirs = (modularity(level, x, objective) for x in (first, labels, proposal))
        if theirs > max(was + slack, now):
            labels = _whole(held, proposal, rules)
    if k is None:
        labels = connected(level, labels, start.pinned, options.min_cluster_size, rules)
        return start.continued_by(labels), objective

    # Where little is cut, modularity hardly tells a right cut from a wrong one.
    unpinned = _freed(level, labels, start.pinned, rules)  # what the pins cut is no one's fault
    ours, theirs = (modularity(level, each, objective) for each in (unpinned, proposal))
    is_better = fresh.chosen_by == "gap" or theirs > ours
    if is_better and _is_cleaner(level, proposal, unpinned, PATIENCE if patient else 1):
        labels, objective = _whole(held, proposal, rules), fresh.rules.objective
    return start.continued_by(labels), objective


def connected(level: Level, labels: Indices, pinned: Flags, least: int, rules: Rules) -> Indices:
    """As `connect`, but the pieces of a cluster that hold a pin stay with its heaviest."""
    if not pinned.any():
        return np.asarray(connect(level, renumber(labels), least, rules))
    parts = level.components_within(labels)
    by_mass = np.argsort(group_sums(parts, level.mass), kind="stable").astype(np.int32)
    heaviest = lift(by_mass, lift(labels, parts)[by_mass])
    parts = renumber(np.where(np.isin(parts, parts[pinned]), heaviest[labels], parts))
    pieces = level.quotient(parts)
    if not rules.may_empty:
        return np.asarray(connect(pieces, renumber(lift(labels, parts)), 1, rules)[parts])
    sizes = group_sums(parts, 1.0 + least * pinned)
    return np.asarray(absorb_small(pieces, sizes, least, rules.objective)[parts])


def solve_from(
    graph: Adjacency, options: MethodOptions, initial: Offsets, pinned: Offsets, first_new: int
) -> Offsets:
    """`recluster`, with cluster ids in and out. A node that is not given, or has no edges, has -1.

    New clusters get ids from `first_new` on.
    """
    linked = np.flatnonzero(graph.degree > 0).astype(np.int32)
    options.check_room(len(linked))
    given, found = np.where(pinned >= 0, pinned, initial), np.full(graph.n, -1)
    if len(linked):
        level = Level.by_volume(
            in_own_units(graph if len(linked) == graph.n else graph.subgraph(linked))
        )
        ids, places = ids_and_places(given[linked])
        start = Start(places, places >= 0, pinned[linked] >= 0, options.resolution)
        labels, _ = recluster(level, start, options, patient=True)
        is_new = labels >= len(ids)
        found[linked[is_new]] = np.int64(first_new) + renumber(labels[is_new])
        found[linked[~is_new]] = ids[labels[~is_new]]
    return found


@dataclass(frozen=True)
class _Goal:
    """The rule, for the nodes of a `held` level."""

    held: Held
    share: Floats  # what each node adds to a lurch
    rules: Rules
    best: float  # the highest modularity in sight
    slack: float
    founding: float  # the cost of a new cluster

    def judge(self, labels: Indices) -> tuple[float, float]:
        """What `labels` lose, and their price: the factor on the cost of one more move."""
        held = self.held
        moved = (labels != held.previous) & (held.cost > 0)
        lurch = min(self.share[moved].sum() / LURCH, 2) ** 2
        founded = self.founding and len(np.setdiff1d(labels[moved], held.previous[~moved]))
        paid = held.cost[moved].sum() * (1 + lurch) + self.founding * founded
        behind = self.best - modularity(held.level, labels, self.rules.objective)
        over = max(behind / self.slack, 1) if self.slack else 1
        lost = min(behind, self.slack) + self.slack * (over**4 - 1) / 4
        return lost + 2 * paid / held.level.volume, (1 + lurch + 2 * lurch * (lurch < 4)) / over**3

    def mix(self, partitions: list[Indices], rng: Random) -> Indices:
        """The best mixture of the present labels, which come first, and of some others.

        The cells that they cut move as wholes, and then single nodes do.
        """
        held, rules = self.held, self.rules
        cells = reduce(_cells, partitions[1:], held.movable(partitions[0]))
        cells = held.level.components_within(cells)
        coarse = replace(
            self, held=held.contract(cells, cells)[0], share=group_sums(cells, self.share)
        )
        starts = [_whole(coarse.held, lift(each, cells), rules) for each in partitions]
        outcomes, price = list(starts), coarse.judge(starts[0])[1]
        # Moves know only fixed costs. So look for the price that is right for its own outcome.
        for _ in range(MOST_PRICES):
            priced = coarse.held.times(price)
            found = (leiden_iteration(priced, each, rules, rng) for each in starts)
            outcomes.append(min((_whole(priced, each, rules) for each in found), key=coarse.judge))
            if 0.8 < (ratio := coarse.judge(outcomes[-1])[1] / price) < 1.25:
                break
            price *= ratio**0.5
        best = min(outcomes, key=coarse.judge)
        loss, price = coarse.judge(best)
        moved = _whole(held, held.times(price).move(best[cells], rules), rules)
        return moved if self.judge(moved)[0] < loss else np.asarray(best[cells])


def _cells(one: Indices, other: Indices) -> Indices:
    return Overlap.of(one, other).cell


def _whole(held: Held, labels: Indices, rules: Rules) -> Indices:
    """Under a given k a loose piece must join another cluster, which may lose what it gained."""
    if rules.may_empty:
        return labels
    labels = connected(held.level, labels, held.pinned, 1, rules)
    return Start(held.previous, held.cost > 0, held.pinned).continued_by(labels)


def _costs(
    level: Level,
    start: Start,
    fresh: Indices,
    objective: Objective,
    options: MethodOptions,
    patience: float,
) -> tuple[Floats, Flags, bool]:
    """What each node pays to move, and whether that is only the margin of a split or a merge.

    Also whether the `fresh` clusters are those of `start`, but for such splits and merges.
    """
    labels, penalty = start.labels, objective.penalty
    size, mass = group_sums(labels).clip(1), group_sums(labels, level.mass)
    inside = group_sums(labels, weight_kept(level.graph, labels)) / 2
    cost = switching_costs(inside, mass, size, penalty)[labels]
    chance = (penalty * mass**2 / 2 / size)[labels]

    old, new, cell = Overlap.of(labels, fresh)
    shared, fresh_mass = group_sums(cell, level.mass), group_sums(fresh, level.mass)
    agreed = shared >= SAME * np.minimum(mass[old], fresh_mass[new])
    agreed &= (group_sums(old, shared * agreed) >= SAME * mass)[old] & (
        group_sums(new, shared * agreed) >= SAME * fresh_mass
    )[new]
    if options.k:  # a run that judges by its cut may lump most clusters, which is no merge of them
        ours, theirs = (modularity(level, each, objective) for each in (labels, fresh))
        agreed &= theirs >= SAME * ours
    # A pin may give a whole cluster another number, which is no split or merge.
    regrouped = (old != new) & (shared < SAME * np.maximum(mass[old], fresh_mass[new]))
    is_forced = penalty > options.resolution / level.volume  # by too high a k
    is_cheap = (agreed & regrouped & (not is_forced))[cell]
    margin = MARGIN * chance
    if patience:  # a node that a fresh run leaves where it is cannot gain enough
        cost += patience * (cost + level.mass / np.where(fresh == labels, 1, PATIENCE))
        edges = PATIENCE * level.volume / max(level.entries, 1) / group_sums(cell)[cell]
        margin += patience * np.maximum(chance / 2, edges)
    is_clear = shared[agreed].sum() >= SAME * level.volume and start.settled.mean() >= SAME
    return (
        np.where(is_cheap, np.minimum(cost, margin), cost) * start.settled,
        is_cheap,
        bool(is_clear),
    )


def _fresh(level: Level, options: MethodOptions) -> Found:
    if options.k in (1, level.n) or not level.entries:
        rules = Rules.for_modularity(level.volume, options.resolution)
        labels = level.singletons() % (options.k or level.n)
        return Found(labels, rules.keeping_k() if options.k else rules)
    return compressive(level, options)


def _components(level: Level, start: Start, k: int | None) -> Indices | None:
    """Exactly k components cut nothing, and no cost outweighs that. Only a pin may."""
    components = level.components_within(np.zeros(level.n, np.int32))
    if label_count(components) != k:
        return None
    labels = start._replace(pinned=np.zeros(level.n, np.bool_)).continued_by(components)
    return labels if (labels == start.labels)[start.pinned].all() else None


def _steady(level: Level, start: Start, fresh: Found, options: MethodOptions) -> Rules:
    """The resolution that gives k clusters varies from run to run, and labels would flap with it.
    So it follows a fresh run's only as fast as the graph changes, unless that has found uneven
    clusters with a far cleaner cut."""
    penalty, earlier = fresh.rules.objective.penalty, start.resolution / level.volume
    if not fresh.is_modular:
        if start.settled.mean() < 1 / 2 or _is_cleaner(level, fresh.labels, start.labels):
            return fresh.rules
        penalty = earlier
    penalty += (earlier - penalty) * max(1 - start.changed / NEW_GRAPH, 0)
    return fresh.rules._replace(objective=Objective(False, float(penalty)))


def _patience(
    level: Level, start: Start, fresh: Indices, rules: Rules, options: MethodOptions
) -> tuple[Rules, float]:
    """How far the user's labels hold, from 0 to 1, and the rules that suit them.

    They hold wholly up to twice the slack behind the `fresh` ones, and not at three times. Under a
    given k, runs differ by far more, and may judge by another resolution or by the normalized cut.
    There they also hold further behind, unless they are stale: a search from them gains as much.
    """

    def patience(rules: Rules, others: Indices, times: float = 1) -> float:
        ours, best = (modularity(level, each, rules.objective) for each in (start.labels, others))
        return min(max(3 - (best - ours) / abs(best or 1) / (times * SLACK), 0), 1)

    held, own = patience(rules, fresh), np.count_nonzero(group_sums(start.labels))
    if held == 1 or own != options.k:
        return rules, held
    resolution, choices = options.resolution, [(rules, held)]
    if _is_cleaner(level, start.labels, fresh):
        resolution = level.quotient(renumber(start.labels)).relative_cut() / own
    for each in rules, rules._replace(objective=Objective.modularity(level.volume, resolution)):
        searched = leiden_iteration(level, start.labels, each, np.random.default_rng(options.seed))
        choices.append((each, min(patience(each, searched), patience(each, fresh, PATIENCE))))
    return max(choices, key=lambda choice: choice[1])


def _is_cleaner(level: Level, labels: Indices, others: Indices, times: float = 1) -> bool:
    """Whether they cut little and far less. As in a fresh run, a small island counts as tied on by
    one edge, or any stray pair would be the cleanest of clusters. Nor may a few of many islands
    take most of the places."""
    clusters, rivals = (level.quotient(renumber(each)) for each in (labels, others))
    edge, islands = level.volume / max(level.entries, 1), small_components(clusters, clusters.n)
    cut = clusters.relative_cut() + (edge / clusters.mass[islands]).sum()
    if cut >= min(rivals.relative_cut() / CLEANER / times, 1):
        return False
    is_mostly_islands = 2 * np.count_nonzero(islands) >= clusters.n
    return not is_mostly_islands or label_count(level.components_within(labels)) == clusters.n


def _placed(level: Level, start: Start, resolution: float) -> Start:
    """Give each node without a label its neighbours', or else a new one."""
    if not (new := start.labels < 0).any():
        return start
    labels = np.where(
        new, label_count(start.labels) + np.cumsum(new, dtype=np.int32) - 1, start.labels
    )
    rules = Rules(Objective.modularity(level.volume, resolution))
    return start._replace(labels=_freed(level, labels, new, rules))


def _freed(level: Level, labels: Indices, free: Flags, rules: Rules) -> Indices:
    """The labels after moves of the `free` nodes alone, at no cost."""
    if not free.any():
        return labels
    return Held(level, labels, np.zeros(level.n), ~free).move(labels, rules)
