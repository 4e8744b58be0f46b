"""Moves of whole groups of nodes, on ever smaller quotient graphs."""

import numpy as np

from warmcut.core.base.arrays import Indices
from warmcut.core.base.groups import lift, renumber
from warmcut.core.base.progress import report
from warmcut.core.community.coarsen import Level, refine
from warmcut.core.community.moves import Partition, Rules, local_moves, move_nodes
from warmcut.core.community.objective import Objective

# Cycles end when one gains less than this share of the modularity.
_SMALL_GAIN = 0.003
_MOST_CYCLES = 8


def improve(level: Level, labels: Indices, rules: Rules, rng: np.random.Generator) -> Indices:
    """Raise modularity by cycles of moves, until they gain little."""
    # Each cycle gains a small part of what the last did. A large graph needs more to earn one.
    worthwhile = np.clip(len(level.graph.neighbours) / 6e7, _SMALL_GAIN, 0.035)
    for done in range(_MOST_CYCLES):
        report("refining", done / _MOST_CYCLES)
        labels, before, after = _iterate(level, labels, rules, rng)
        if after - before <= worthwhile * abs(after):
            break
    return labels


def leiden_iteration(
    level: Level, labels: Indices, rules: Rules, rng: np.random.Generator
) -> Indices:
    """Move nodes, then sub-clusters of nodes, then sub-clusters of those, and back down."""
    return _iterate(level, labels, rules, rng)[0]


def _iterate(
    level: Level, labels: Indices, rules: Rules, rng: np.random.Generator
) -> tuple[Indices, float, float]:
    """The new labels, and the modularity at the start and at the coarsest level."""
    below, gained = [], 0.0
    while True:
        order = _shuffled(level.graph.n, rng)
        count = int(labels.max()) + 1
        spare = min(count, len(labels) - count) if rules.may_found else 0
        partition = Partition.of(level, labels.copy(), rules.objective, spare)
        gained += move_nodes(level, partition, rules, order)
        labels = renumber(partition.labels)
        groups = refine(level, labels, rules.objective.penalty, order)
        if groups.max() + 1 == len(groups):
            break
        below.append((level, groups))
        level, labels = level.quotient(groups), lift(labels, groups)

    score = modularity(level, labels, rules.objective)
    for level, groups in reversed(below):
        labels = local_moves(level, labels[groups], rules)
    return labels, score - 2 * gained / float(level.mass.sum()), score


def _shuffled(n: int, rng: np.random.Generator) -> Indices:
    """0..n−1 in random order, in runs that are long enough to be read fast in a large graph."""
    run = 1 + n // 4096
    order = rng.permutation(-(-n // run))[:, None] * run + np.arange(run)
    return order[order < n].astype(np.int32)


def modularity(level: Level, labels: Indices, objective: Objective) -> float:
    clusters = level.quotient(labels)
    expected = (objective.penalty * clusters.mass * clusters.mass).sum()
    return float(1 - (clusters.graph.degree.sum() + expected) / clusters.mass.sum())
