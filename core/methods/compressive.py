"""The default method: coarsen by moves, or by filtered signals where moves stall; then cluster the
quotient, and carry its labels back to the nodes."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from warmcut.core.base.groups import spread
from warmcut.core.base.progress import report
from warmcut.core.community.block_model import information
from warmcut.core.community.leiden import leiden_iteration
from warmcut.core.community.level import AnyLevel, Labels, Level, Random
from warmcut.core.community.merge import connect
from warmcut.core.community.moves import Rules
from warmcut.core.methods.fixed_k import Communities, Found, exactly_k
from warmcut.core.methods.options import MethodOptions

# In the first sweep nodes pair up, and in the second the pairs gather where they have company.
FIRST_SWEEPS = 2
# Moves have stalled if their quotient keeps this share of the edges.
STALLED = 1 / 2
# Communities that cut this share of the weight are none, even in the weak sense: they are faint.
FAINT = 1 / 2
# Asked for k clusters, the search must also look past a sparse graph's chance communities.
FAINT_FOR_K = 1 / 5
# A graph is iterated on until this many entries have been visited, which takes no time to speak of.
FREE_WORK, MOST_FREE_ITERATIONS = 1 << 16, 8
# The choice of k clusters needs this many nodes for each to work with.
NODES_PER_CLUSTER = 8

Cells = Callable[[int, Random], Labels]


class _Coarse(NamedTuple):
    """The quotient of a level by some `groups`, and its communities."""

    groups: Labels
    level: AnyLevel
    communities: Communities

    @classmethod
    def searched(cls, level: AnyLevel, groups: Labels, rules: Rules, rng: Random) -> "_Coarse":
        coarse, apart = level.contract(groups, groups)
        return cls(groups, coarse, Communities.found(coarse, apart, rules, rng))


def compressive(level: AnyLevel, options: MethodOptions, cells: Cells | None = None) -> Found:
    """Connected clusters of a graph with at least k nodes that have edges.

    `cells` stands in for the level's own, where the filtered signals are at hand already.
    """
    k, rng = options.k, np.random.default_rng(options.seed)
    rules = Rules.for_modularity(level.volume, options.resolution)

    report("coarsening", 0.0)
    groups = level.move(level.singletons(), rules._replace(sweeps=FIRST_SWEEPS), rng)
    first = _Coarse.searched(level, groups, rules, rng)
    found = _expand(level, first, k, rng)

    cut = first.communities.quotient.cut_share
    if first.level.entries > STALLED * level.entries and cut > (FAINT_FOR_K if k else FAINT):
        rank = k or int(np.count_nonzero(first.communities.quotient.graph.degree))
        del first, groups
        groups = level.move((cells or level.cells)(rank, rng), rules._replace(sweeps=1))
        filtered = _expand(level, _Coarse.searched(level, groups, rules, rng), k, rng)
        found = max(found, filtered, key=lambda each: _merit(level.quotient(each.labels), k, rules))

    free = min(FREE_WORK // max(level.entries, 1), MOST_FREE_ITERATIONS)
    iterations = options.iterations or max(free, 1 + (cut > FAINT))
    labels = found.labels
    for done in range(1, iterations if found.is_modular else 1):
        report("refining", done / iterations)
        labels = leiden_iteration(level, labels, found.rules, rng)
    return found._replace(labels=connect(level, labels, options.min_cluster_size, found.rules))


def _expand(level: AnyLevel, coarse: _Coarse, k: int | None, rng: Random) -> Found:
    """The clusters of the quotient, handed down to the nodes and mended there by moves."""
    report("refining", 0.0)

    def hand_down(found: Found) -> Found:
        labels = level.move(level.run(spread, found.labels, coarse.groups), found.rules)
        return found._replace(labels=labels)

    natural = Found(coarse.communities.labels, coarse.communities.rules)
    if k is None:
        return hand_down(natural)
    edge = level.volume / max(level.entries, 1)
    if coarse.level.n >= NODES_PER_CLUSTER * k:
        return hand_down(exactly_k(coarse.level, coarse.communities, k, edge, rng))
    labels, rules, _ = hand_down(natural)
    return exactly_k(level, Communities(labels, level.quotient(labels), rules), k, edge, rng)


def _merit(clusters: Level, k: int | None, rules: Rules) -> float:
    """Likelihood can compare partitions only if they have as many clusters."""
    return information(clusters) if k else clusters.modularity(rules.objective)
