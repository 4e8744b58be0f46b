"""The default method: coarsen by moves, or by filtered signals where moves stall; then cluster the
quotient, and carry its labels back to the nodes."""

from functools import partial
from typing import NamedTuple

import numpy as np

from warmcut.core.base.arrays import Floats
from warmcut.core.base.groups import group_sums, spread
from warmcut.core.base.progress import report
from warmcut.core.community.block_model import information
from warmcut.core.community.leiden import leiden_iteration
from warmcut.core.community.level import AnyLevel, Labels, Level, Random
from warmcut.core.community.merge import connect
from warmcut.core.community.moves import Rules
from warmcut.core.community.objective import Objective
from warmcut.core.methods.fixed_k import Communities, Found, Original, exactly_k
from warmcut.core.methods.options import MethodOptions

# In the first sweep nodes pair up, and in the second the pairs gather where they have company.
FIRST_SWEEPS = 2
# Groups form at this many times the resolution, so that one that has filled a cluster does not
# spill into the next. No later step could part the two.
FINER = 4
# Beyond this skew, most edges end at hubs. Small groups then form slowly whatever the structure,
# and not at all at a higher resolution.
HUBS = 4
# Moves have stalled if their quotient keeps this share of the edges.
STALLED = 1 / 2
# A random graph of mean degree d has a modularity of about 1 / √d (Reichardt and Bornholdt, 2007).
# Communities with less than this many times as much are faint: they may be chance.
FAINT = 1.5
# A graph is iterated on until this many entries have been visited, which takes no time to speak of.
FREE_WORK, MOST_FREE_ITERATIONS = 1 << 16, 8
# The choice of k clusters needs this many nodes for each to work with.
NODES_PER_CLUSTER = 8


class _Coarse(NamedTuple):
    """The quotient of a level by some `groups`, and a label of its own for each of its nodes."""

    groups: Labels
    level: AnyLevel
    apart: Labels

    @classmethod
    def of(cls, level: AnyLevel, groups: Labels) -> "_Coarse":
        return cls(groups, *level.contract(groups, groups))


def compressive(level: AnyLevel, options: MethodOptions) -> Found:
    """Connected clusters of a graph with at least k nodes that have edges."""
    k, rng = options.k, np.random.default_rng(options.seed)
    rules = Rules.for_modularity(level.volume, options.resolution)

    report("coarsening", 0.0)
    has_hubs = level.ask(_skew, level.mass) > HUBS
    finer = rules if has_hubs else Rules.for_modularity(level.volume, FINER * options.resolution)
    groups = level.move(level.singletons(), finer._replace(sweeps=FIRST_SWEEPS), rng)
    coarse = _Coarse.of(level, groups)
    kept = coarse.level.entries / max(level.entries, 1)
    is_stalled = kept > STALLED and not has_hubs
    if is_stalled and coarse.level.cut_share > kept:
        # These groups hold no heavy edges, so many are chance, and their stray nodes would tie
        # clusters together.
        gathered = level.run(spread, coarse.level.move(coarse.apart, finer, rng), groups)
        coarse = _Coarse.of(level, level.move(gathered, rules))
    found, natural = _search(level, coarse, k, rules, rng)
    del coarse, groups

    chance = (level.n / max(level.entries, 1)) ** 0.5
    is_faint = natural.modularity(Objective.modularity(level.volume)) < FAINT * chance
    rank = k or int(np.count_nonzero(natural.graph.degree))
    # Clusters of under √n nodes lie within the reach of moves.
    if is_stalled and is_faint and 0 < rank**2 <= level.n and found.chosen_by != "gap":
        groups = level.move(level.cells(rank, rng), rules._replace(sweeps=1))
        filtered, _ = _search(level, _Coarse.of(level, groups), k, rules, rng)
        found = max(found, filtered, key=lambda each: _merit(level.quotient(each.labels), k, rules))

    free = min(FREE_WORK // max(level.entries, 1), MOST_FREE_ITERATIONS)
    iterations = options.iterations or max(free, 1 + is_faint)
    labels = found.labels
    for done in range(1, iterations if found.is_modular else 1):
        report("refining", done / iterations)
        labels = leiden_iteration(level, labels, found.rules, rng)
    return found._replace(labels=connect(level, labels, options.min_cluster_size, found.rules))


def _search(
    level: AnyLevel, coarse: _Coarse, k: int | None, rules: Rules, rng: Random
) -> tuple[Found, Level]:
    """The clusters of the quotient, handed down to the nodes and mended there by moves; and the
    graph of the communities that modularity alone would choose."""
    natural = Communities.found(coarse.level, coarse.apart, rules, rng)
    report("refining", 0.0)

    def hand_down(found: Found) -> Found:
        labels = level.move(level.run(spread, found.labels, coarse.groups), found.rules)
        return found._replace(labels=labels)

    edge = level.volume / max(level.entries, 1)
    if k and coarse.level.n >= NODES_PER_CLUSTER * k:
        sizes = level.ask(group_sums, coarse.groups)
        graph = Original(edge, lambda labels: coarse.level.ask(group_sums, labels, sizes))
        return hand_down(exactly_k(coarse.level, natural, k, graph, rng)), natural.quotient
    found = hand_down(Found(natural.labels, rules))
    if k:
        mended = Communities(found.labels, level.quotient(found.labels), rules)
        found = exactly_k(level, mended, k, Original(edge, partial(level.ask, group_sums)), rng)
    return found, natural.quotient


def _merit(clusters: Level, k: int | None, rules: Rules) -> float:
    """Likelihood can compare partitions only if they have as many clusters."""
    return information(clusters) if k else clusters.modularity(rules.objective)


def _skew(degree: Floats) -> float:
    """The geometric mean of the degree at the end of an edge, over the mean degree."""
    ratio = degree[degree > 0] / degree.sum() * np.count_nonzero(degree)
    return float(np.exp(np.mean(ratio * np.log(ratio))))
