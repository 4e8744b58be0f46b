"""From cells to communities of high modularity, at a resolution that gives enough of them."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from warmcut.core.base.arrays import Indices
from warmcut.core.base.groups import components_within
from warmcut.core.base.progress import report
from warmcut.core.community.coarsen import Level, refine
from warmcut.core.community.leiden import improve, leiden_iteration, modularity
from warmcut.core.community.merge import SMALL_COMPONENT, absorb_small, small_components
from warmcut.core.community.moves import Rules, local_moves
from warmcut.core.community.objective import Objective
from warmcut.core.spectral.cells import Sample

Optimiser = Callable[[Level, Indices, Rules, np.random.Generator], Indices]

# Above this agreement, the features show nothing inside the communities that is worth a search.
_CLEAR = 0.75
# Below this modularity the graph is close to random. Then even arbitrary cells hold together well
# enough to trap a search, so a second search starts from smaller groups.
_TANGLED = 0.5
# A few clusters short of a large k may be small ones overlooked: no reason to cut up the large.
_ENOUGH = 0.95
# A stray has less than this share of the volume of the typical node's cluster.
_STRAY = 0.001
_MOST_RAISES = 30
# Among this few nodes, one misplaced group costs a percent of modularity, and a retry is free.
_TINY = 500


class Communities(NamedTuple):
    labels: Indices
    objective: Objective  # with the resolution that they were found at
    clear: bool  # whether the features bear them out, so that no search is needed


def find_communities(
    level: Level,
    cells: Indices,
    sample: Sample,
    resolution: float,
    at_least: int,
    rng: np.random.Generator,
) -> Communities:
    """Group the cells; then, unless the features bear the result out, search node by node."""
    report("refining", 0.0)
    asked = Objective.modularity(level.mass.sum(), resolution)
    groups = components_within(level.graph, local_moves(level, cells, Rules(asked), sweeps=1))
    coarse = level.quotient(groups)
    grouping, objective = group_cells(coarse, asked, at_least, rng)
    labels = grouping[groups]
    if not is_small(level) and is_clear(sample, labels, at_least):
        return Communities(local_moves(level, labels, Rules(objective)), objective, True)

    rules, starts = Rules(objective, may_found=True), [labels]
    if modularity(coarse, grouping, asked) < _TANGLED:
        lightest_first = np.argsort(level.mass, kind="stable").astype(np.int32)
        groups = refine(level, cells, objective.penalty, lightest_first)
        coarse = level.quotient(groups)
        starts.append(leiden_iteration(coarse, coarse.singletons(), rules, rng)[groups])
    if at_least == 1 and level.graph.n <= _TINY:
        starts += [level.singletons()] * 2
    labels, *others = (improve(level, start, rules, rng) for start in starts)
    if others:
        labels = max(labels, *others, key=lambda each: modularity(level, each, objective))
    return Communities(*raise_resolution(improve, level, labels, objective, at_least, rng), False)


def group_cells(
    cells: Level, objective: Objective, at_least: int, rng: np.random.Generator
) -> tuple[Indices, Objective]:
    labels = leiden_iteration(cells, cells.singletons(), Rules(objective, may_found=True), rng)
    if at_least == 1:
        return _absorb_strays(cells.quotient(labels), objective)[labels], objective
    return raise_resolution(leiden_iteration, cells, labels, objective, at_least, rng)


def is_clear(sample: Sample, labels: Indices, at_least: int) -> bool:
    return bool(labels.max() + 1 >= _ENOUGH * at_least and sample.agreement(labels) >= _CLEAR)


def is_small(level: Level) -> bool:
    """Whether a search takes so little time that no short cut is worth its risk."""
    return len(level.graph.neighbours) < 1 << 18


def _absorb_strays(clusters: Level, objective: Objective) -> Indices:
    """Beside a few huge clusters, modularity keeps a node or two apart for a trifling gain,
    although most of their weight leads out."""
    typical = np.square(clusters.mass).sum() / clusters.mass.sum()
    stray = (clusters.mass < _STRAY * typical) & (2 * clusters.graph.degree > clusters.mass)
    return absorb_small(clusters, np.where(stray, 0.0, 1.0), 1, objective)


def raise_resolution(
    optimise: Optimiser,
    level: Level,
    labels: Indices,
    objective: Objective,
    at_least: int,
    rng: np.random.Generator,
) -> tuple[Indices, Objective]:
    """Split the communities by ever higher resolutions, until there are `at_least` of them."""
    if at_least == 1:
        return labels, objective
    clusters = level.quotient(labels)
    for _ in range(_MOST_RAISES):
        count = clusters.graph.n - int(np.count_nonzero(small_components(clusters, at_least)))
        if count >= at_least or count == 0 or clusters.graph.n in (at_least, level.graph.n):
            break
        higher = Objective(False, objective.penalty * min(max(at_least / count, 1.25), 8))
        finer = optimise(level, labels, Rules(higher, may_found=True), rng)
        finer_clusters = level.quotient(finer)
        if count >= _ENOUGH * at_least and not _parts_cleanly(clusters, finer_clusters):
            break
        labels, objective, clusters = finer, higher, finer_clusters
    return labels, objective


def _parts_cleanly(before: Level, after: Level) -> bool:
    """Whether there are more clusters, each new one at the price of little more cut weight."""
    price = after.graph.degree.sum() - before.graph.degree.sum()
    return bool(price < SMALL_COMPONENT * before.mass.mean() * (after.graph.n - before.graph.n))
