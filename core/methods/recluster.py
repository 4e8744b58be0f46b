"""Clustering from earlier labels: the most modularity, less a cost for each node that moves.

A node pays a share of what the mean member of its cluster adds to the modularity. The cost falls
as the labels fall behind the best partition in sight, so they never stick, and it rises with the
number that move at once, so they never lurch. A split or a merge on which a fresh run agrees is no
matter of luck, and costs next to nothing.
"""

from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from warmcut.core.base.adjacency import Adjacency
from warmcut.core.base.arrays import Flags, Floats, Indices, Offsets
from warmcut.core.base.groups import group_sums, label_count, lift, renumber
from warmcut.core.base.noise import shuffled
from warmcut.core.base.units import in_own_units
from warmcut.core.community.leiden import leiden_iteration
from warmcut.core.community.level import Level, Random
from warmcut.core.community.merge import absorb_small, connect, small_components
from warmcut.core.community.moves import Partition, Rules, move_nodes
from warmcut.core.community.objective import Objective
from warmcut.core.community.overlap import Overlap
from warmcut.core.community.scores import ids_and_places
from warmcut.core.methods.compressive import FREE_WORK, compressive
from warmcut.core.methods.fixed_k import Found
from warmcut.core.methods.options import MethodOptions

# What a move costs, as a share of the modularity that the mean member of the cluster adds.
COST = 0.13
# Beyond this share of the modularity behind the best partition, the cost falls in proportion.
SLACK = 0.015
# Labels this close to a fresh run's are not worth a search.
CLOSE = 0.005
# Nothing says what has changed since the user's own labels. So this is close for those, and while
# they are, a move costs this many times as much.
PATIENT_CLOSE, PATIENCE = 0.03, 3
# When this share of the nodes move at once, each pays double.
LURCH = 0.15
# Two sets of nodes are the same if they share this much of their volume.
SAME = 0.9
# Clusters that are the same as a fresh run's part or unite when the weight between them is this
# share below or above what chance would put there.
MARGIN = 0.03
# A graph of which this share has changed owes nothing to its earlier resolution.
NEW_GRAPH = 0.25
# A normalized cut is far cleaner than one that is this many times as large.
CLEANER = 1.5
# A graph is searched again until `FREE_WORK` entries have been visited, and at most this often.
MOST_ROUNDS = 3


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
    is_forced = rules.objective.penalty > options.resolution / level.volume  # by too high a k
    held, is_clear = _Held.at(level, start, proposal, rules.objective, is_forced)
    first, proposal = (held.with_k(each, proposal, k, rules) for each in (start.labels, proposal))

    def whole(labels: Indices) -> Indices:
        least = options.min_cluster_size
        return start.continued_by(connected(level, labels, start.pinned, least, rules))

    labels, proposals = held.move(first, rules, rng), [proposal]
    labels = whole(labels) if k else labels
    present, best = (held.modularity(each, rules.objective) for each in (labels, proposal))
    is_close = present >= best - (PATIENT_CLOSE if patient else CLOSE) * abs(best)
    rounds = (
        0 if is_clear or is_close else min(max(FREE_WORK // max(level.entries, 1), 1), MOST_ROUNDS)
    )
    proposals += [
        held.with_pins(leiden_iteration(level, labels, rules, rng), proposal, k, rules)
        for _ in range(rounds)
    ]
    if patient and is_close and (k or not is_clear):
        held, labels = replace(held, cost=PATIENCE * held.cost), first
    else:
        held = held.discounted(labels, proposals, rules.objective)
    outcomes = [labels]
    for _ in range(rounds):
        outcomes.append(leiden_iteration(held, outcomes[-1], rules, rng))
    labels = outcomes[-1]
    outcomes += [each for other in proposals for each in held.mixtures(labels, other, rules, rng)]
    if k is None:
        return whole(max(outcomes, key=lambda each: held.merit(each, rules))), rules.objective

    # A loose piece must join another cluster, which may lose what its outcome had gained.
    proposal = whole(proposal)
    outcomes = [whole(each) for each in outcomes] + [proposal] * (not is_close)
    labels = max(outcomes, key=lambda each: held.merit(each, rules))
    # Where little is cut, modularity hardly tells a right cut from a wrong one.
    unpinned = _freed(level, labels, start.pinned, rules)  # what the pins cut is no one's fault
    ours, theirs = (held.modularity(each, rules.objective) for each in (unpinned, proposal))
    if (fresh.chosen_by == "gap" or theirs > ours) and _is_cleaner(level, proposal, unpinned):
        return proposal, fresh.rules.objective
    return labels, rules.objective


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
        labels, _ = recluster(
            level, Start(places, places >= 0, pinned[linked] >= 0), options, patient=True
        )
        is_new = labels >= len(ids)
        found[linked[is_new]] = np.int64(first_new) + renumber(labels[is_new])
        found[linked[~is_new]] = ids[labels[~is_new]]
    return found


@dataclass(frozen=True)
class _Held:
    """A level whose nodes pay `cost` to be anywhere but in their `previous` cluster.

    Its groups never span two of those, and its moves leave the clusters' numbers alone.
    """

    level: Level
    previous: Indices
    cost: Floats
    pinned: Flags

    def __getattr__(self, name: str) -> Any:
        return getattr(self.level, name)

    @classmethod
    def at(
        cls, level: Level, start: Start, fresh: Indices, objective: Objective, is_forced: bool
    ) -> tuple["_Held", bool]:
        """Also whether the `fresh` clusters are those of `start`, but for splits and merges."""
        clusters, size = level.quotient(start.labels), group_sums(start.labels)
        mass, penalty = clusters.mass, objective.penalty
        inside = (group_sums(start.labels, level.graph.degree) - clusters.graph.degree) / 2
        cost = switching_costs(inside, mass, size, penalty)
        margin = np.minimum(cost, MARGIN * penalty * mass**2 / 2 / size.clip(1))

        old, new, cell = Overlap.of(start.labels, fresh)
        shared, fresh_mass = group_sums(cell, level.mass), group_sums(fresh, level.mass)
        agreed = shared >= SAME * np.minimum(mass[old], fresh_mass[new])
        agreed &= (group_sums(old, shared * agreed) >= SAME * mass)[old] & (
            group_sums(new, shared * agreed) >= SAME * fresh_mass
        )[new]
        # A pin may give a whole cluster another number, which is no split or merge.
        regrouped = (old != new) & (shared < SAME * np.maximum(mass[old], fresh_mass[new]))
        is_cheap = agreed & regrouped & (not is_forced)
        costs = np.where(is_cheap, margin[old], cost[old])[cell] * start.settled
        is_clear = shared[agreed].sum() >= SAME * level.volume and start.settled.mean() >= SAME
        return cls(level, start.labels, costs, start.pinned), bool(is_clear)

    def move(self, labels: Indices, rules: Rules, rng: Random | None = None) -> Indices:
        level, spare = self.level, min(label_count(labels), self.level.n) * rules.may_found
        partition = Partition.of(level, labels.copy(), rules.objective, spare)
        beyond_any_gain = 2 * level.volume * (1 + rules.objective.penalty * level.volume)
        cost = np.where(self.pinned, beyond_any_gain, self.cost)
        order = shuffled(level.n, rng) if rng else level.singletons()
        move_nodes(
            level, partition, rules._replace(previous=self.previous, switching_cost=cost), order
        )
        return partition.labels

    def refine(self, labels: Indices, objective: Objective, rng: Random) -> Indices:
        return self.level.refine(self._cells(labels), objective, rng)

    def contract(self, groups: Indices, labels: Indices) -> tuple["_Held", Indices]:
        cost = group_sums(groups, self.cost)
        pinned = group_sums(groups[self.pinned], None, len(cost)) > 0
        coarse = _Held(self.level.quotient(groups), lift(self.previous, groups), cost, pinned)
        return coarse, lift(labels, groups)

    def merit(self, labels: Indices, rules: Rules) -> float:
        moved = (labels != self.previous) & (self.cost > 0)
        paid = self.cost[moved].sum() * (1 + moved.mean() / LURCH)
        if not rules.may_empty:  # or spare clusters would hop from one light node to the next
            paid += (
                len(np.setdiff1d(labels[moved], self.previous[~moved])) * self.cost.mean() / COST
            )
        return float(self.modularity(labels, rules.objective) - 2 * paid / self.level.volume)

    def discounted(self, labels: Indices, others: list[Indices], objective: Objective) -> "_Held":
        """With costs that fall as `labels` fall behind the best of the `others`."""
        best = max(self.modularity(each, objective) for each in others)
        behind, slack = best - self.modularity(labels, objective), SLACK * abs(best)
        return replace(self, cost=self.cost * (slack / behind)) if behind > slack else self

    def mixtures(self, one: Indices, other: Indices, rules: Rules, rng: Random) -> list[Indices]:
        """Each partition with the best of the other. The cells that they cut move as wholes."""
        cells = self.level.components_within(Overlap.of(self._cells(one), other).cell)
        coarse = self.contract(cells, one)[0]
        found = (leiden_iteration(coarse, lift(each, cells), rules, rng) for each in (one, other))
        return [self.move(each[cells], rules) for each in found]

    def with_pins(self, labels: Indices, fresh: Indices, k: int | None, rules: Rules) -> Indices:
        """Any partition, in the numbers of `previous` and with the pinned nodes put back."""
        labels = Start(self.previous, self.cost > 0, self.pinned).continued_by(labels)
        return self.with_k(np.where(self.pinned, self.previous, labels), fresh, k, rules)

    def with_k(self, labels: Indices, fresh: Indices, k: int | None, rules: Rules) -> Indices:
        """Exactly k clusters: the lightest join others, or the loosest parts become new ones."""
        mass = group_sums(labels, self.level.mass)
        if k is None or (count := np.count_nonzero(mass)) == k:
            return labels
        if count > k:
            is_pinned = group_sums(labels[self.pinned], None, len(mass)) > 0
            kept = np.lexsort((-mass, ~is_pinned))[:k]
            owner = np.full(len(mass), kept[mass[kept].argmin()], np.int32)
            owner[kept] = kept
            clusters = self.level.quotient(labels)
            stay = _Held(clusters, owner, np.zeros(len(mass)), owner == clusters.singletons())
            return np.asarray(stay.move(owner, rules)[labels])
        for cells in Overlap.of(self._cells(labels), fresh).cell, self.level.singletons():
            parts, owner = self.contract(cells, labels)
            by_size = np.lexsort((parts.mass, parts.pinned)).astype(np.int32)
            may_leave = ~parts.pinned & (lift(by_size, owner[by_size])[owner] != parts.singletons())
            if np.count_nonzero(may_leave) >= k - count:
                break
        apart = rules.objective.penalty * parts.mass * (mass[owner] - parts.mass)
        gain = np.where(may_leave, apart - parts.graph.degree - parts.cost, -np.inf)
        leaving = np.argsort(-gain, kind="stable")[: min(k - count, np.count_nonzero(may_leave))]
        owner[leaving] = max(len(mass), label_count(self.previous)) + np.arange(len(leaving))
        return np.asarray(owner[cells])

    def _cells(self, labels: Indices) -> Indices:
        """Nodes that may move as one. Pinned nodes are apart, so that they hold no others back."""
        return Overlap.of(2 * self.previous + self.pinned, labels).cell

    def modularity(self, labels: Indices, objective: Objective) -> float:
        return self.level.quotient(labels).modularity(objective)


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
        if start.changed >= 1 or _is_cleaner(level, fresh.labels, start.labels):
            return fresh.rules
        penalty = earlier
    penalty += (earlier - penalty) * max(1 - start.changed / NEW_GRAPH, 0)
    return fresh.rules._replace(objective=Objective(False, float(penalty)))


def _is_cleaner(level: Level, labels: Indices, others: Indices) -> bool:
    """Whether their cut is far cleaner, and not by islands that happen to make up the number."""
    clusters, rivals = (level.quotient(renumber(each)) for each in (labels, others))
    is_cleaner = CLEANER * clusters.relative_cut() < rivals.relative_cut()
    return is_cleaner and not small_components(clusters, clusters.n).any()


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
    return _Held(level, labels, np.zeros(level.n), ~free).move(labels, rules)
