"""A graph whose nodes are held in their clusters by a cost for leaving them."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from warmcut.core.base.arrays import Flags, Floats, Indices
from warmcut.core.base.cuts import weight_leaving
from warmcut.core.base.groups import group_sums, label_count, lift
from warmcut.core.base.noise import shuffled
from warmcut.core.community.level import Level, Random
from warmcut.core.community.moves import Partition, Rules, move_nodes
from warmcut.core.community.objective import Objective
from warmcut.core.community.overlap import Overlap


@dataclass(frozen=True)
class Held:
    """A level whose nodes pay `cost` to be anywhere but in their `previous` cluster.

    Its groups never span two of those, and its moves leave the clusters' numbers alone.
    """

    level: Level
    previous: Indices
    cost: Floats
    pinned: Flags

    def __getattr__(self, name: str) -> Any:
        return getattr(self.level, name)

    def times(self, price: float) -> "Held":
        return replace(self, cost=self.cost * price)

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
        return self.level.refine(self.movable(labels), objective, rng)

    def contract(self, groups: Indices, labels: Indices) -> tuple["Held", Indices]:
        cost = group_sums(groups, self.cost)
        pinned = group_sums(groups[self.pinned], None, len(cost)) > 0
        coarse = Held(self.level.quotient(groups), lift(self.previous, groups), cost, pinned)
        return coarse, lift(labels, groups)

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
            stay = Held(clusters, owner, np.zeros(len(mass)), owner == clusters.singletons())
            return np.asarray(stay.move(owner, rules)[labels])
        for cells in Overlap.of(self.movable(labels), fresh).cell, self.level.singletons():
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

    def movable(self, labels: Indices) -> Indices:
        """Nodes that may move as one. Pinned nodes are apart, so that they hold no others back."""
        return Overlap.of(2 * self.previous + self.pinned, labels).cell


def modularity(level: Level, labels: Indices, objective: Objective) -> float:
    """That of `level.quotient(labels)`, which takes several times as long to build."""
    mass, cut = group_sums(labels, level.mass), weight_leaving(level.graph, labels).sum()
    return float(1 - (cut + (objective.penalty * mass * mass).sum()) / level.volume)
