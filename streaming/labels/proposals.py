"""Which parts of a fresh partition are worth the nodes that they would move.

The fresh partition and the present one cut each other into cells, and whole cells move, so a
split, a merge or a birth is one step. A cell that leaves its present cluster pays a switching cost
for each node. Those alone would let quality decay, so they are lowered until the result is nearly
as good as the fresh partition.
"""

from typing import NamedTuple

import numpy as np

from warmcut.core.base.arrays import Flags, Floats, Indices
from warmcut.core.community.level import Level
from warmcut.core.community.moves import Partition, Rules, move_nodes
from warmcut.streaming.labels.overlap import Overlap

# Costs are shares of the mean degree in a node's cluster. Where some nodes only change sides,
# they pay this much for each unit of the fresh partition's modularity.
_SHIFT_COST = 0.06
# What a split or a merge can gain scales with the share of the volume that the cluster holds,
# and so does their cost. It is capped, and the lower the more the two partitions agree otherwise,
# since it is then no whim of the fresh one.
_STRUCTURE_COST = 0.2
_CAP_PER_SHIFT, _LOWEST_CAP, _HIGHEST_CAP = 0.1, 0.002, 0.02
# The share of the fresh partition's modularity that may be given up to keep labels still. Once
# labels must move they make up most of that, or they would have to again at the next epoch.
_SLACK, _SLACK_AFTER = 0.018, 0.005
_DISCOUNTS = (*(0.6**step for step in range(8)), 0.0)
# Where little has changed, a better partition is only luck, and has to be this much better.
_PATIENCE = 4


class Standing(NamedTuple):
    """Of each node: its cluster, whether it has been there since an epoch, and whether that
    cluster has changed enough to be due."""

    labels: Indices
    settled: Flags
    due: Flags


class _Cells(NamedTuple):
    level: Level
    starts: list[Indices]
    clusters: int

    def best(self, rules: Rules) -> tuple[float, Indices]:
        """The modularity and the labels of the outcome that is best after switching costs."""
        outcomes = []
        for start in self.starts:
            spare = self.clusters - 1 - int(start.max())
            partition = Partition.of(self.level, start.copy(), rules.objective, spare)
            move_nodes(self.level, partition, rules, self.level.singletons())
            quality = self.level.quotient(partition.labels).modularity(rules.objective)
            paid = (
                2
                * rules.switching_cost[partition.labels != rules.previous].sum()
                / self.level.mass.sum()
            )
            outcomes.append((quality - paid, quality, partition.labels))
        return max(outcomes, key=lambda outcome: outcome[0])[1:]


def reconcile(
    level: Level, standing: Standing, proposal: Indices, rules: Rules, first_free: int
) -> Indices:
    """The best mixture of the present labels and the `proposal`.

    New clusters are numbered from `first_free`. If `rules` keep the number of clusters, the
    result has as many as the proposal.
    """
    overlap = Overlap.of(standing.labels, proposal)
    coarse, payers = level.quotient(overlap.cell), overlap.tally(standing.settled)
    predecessor = overlap.predecessors(payers)
    is_new = predecessor < 0
    numbers = np.where(is_new, first_free + np.cumsum(is_new) - 1, predecessor).astype(np.int32)
    starts = [numbers[overlap.new]]
    if rules.may_empty or len(np.unique(overlap.old)) == len(numbers):
        starts.insert(0, overlap.old)
    cells = _Cells(coarse, starts, first_free + int(is_new.sum()))

    fresh = coarse.quotient(overlap.new).modularity(rules.objective)
    due = overlap.tally(standing.due) > 0
    patience, penalty = np.where(due, 1.0, _PATIENCE), rules.objective.penalty
    switching_cost = payers * _switching_costs(
        overlap, coarse.mass, predecessor, fresh, patience, penalty
    )
    slack = _SLACK * (1 if 2 * coarse.mass[due].sum() > coarse.mass.sum() else _PATIENCE)
    for discount in _DISCOUNTS:
        quality, outcome = cells.best(
            rules._replace(previous=overlap.old, switching_cost=discount * switching_cost)
        )
        if quality >= fresh - slack * abs(fresh):
            break
        slack = _SLACK_AFTER
    return outcome[overlap.cell]


def _switching_costs(
    overlap: Overlap,
    mass: Floats,
    predecessor: Indices,
    fresh: float,
    patience: Floats,
    penalty: float,
) -> Floats:
    """What each node of a cell pays, by the kind of change that the proposal has for the cell."""
    home_mass = np.bincount(overlap.old, mass)[overlap.old]
    home_size = np.bincount(overlap.old, overlap.size)[overlap.old]
    joins = predecessor[overlap.new]
    merges = ~np.isin(overlap.old, predecessor) & (mass > 0.9 * home_mass)
    structural = merges | (joins < 0)
    shifted = mass[~structural & (joins != overlap.old)].sum() / mass.sum()
    cap = np.clip(_CAP_PER_SHIFT * shifted * patience, _LOWEST_CAP, _HIGHEST_CAP * patience)
    shift = _SHIFT_COST * abs(fresh) * patience
    rate = np.where(structural, np.minimum(_STRUCTURE_COST * penalty * home_mass, cap), shift)
    return np.asarray(rate * home_mass / home_size)
