"""The default method on row blocks: filter, sample, cluster, extend, and refine."""

from itertools import chain

import numpy as np

from warmcut.adapters.dask.coarsen import components_within, fetch_quotient
from warmcut.adapters.dask.features import assign_cells, sketch
from warmcut.adapters.dask.graph import Block, ShardedLevel
from warmcut.adapters.dask.moves import local_moves
from warmcut.adapters.dask.search import Pyramid, label_count, singletons, spread
from warmcut.adapters.dask.workers import Future
from warmcut.core.base.arrays import Floats, Indices, Offsets
from warmcut.core.base.groups import renumber
from warmcut.core.base.progress import report
from warmcut.core.base.threads import is_shared
from warmcut.core.base.units import Survey, in_own_units, survey_weights
from warmcut.core.community.leiden import improve, modularity
from warmcut.core.community.merge import absorb_small
from warmcut.core.community.moves import Rules
from warmcut.core.community.objective import Objective
from warmcut.core.methods.communities import Communities, find_communities, group_cells, is_clear
from warmcut.core.methods.fixed_k import exactly_k, split_off
from warmcut.core.methods.options import MethodOptions
from warmcut.core.methods.uneven import may_tear
from warmcut.core.spectral.cells import Sample

# Cycles end when one gains less than this share of the modularity.
_SMALL_GAIN = 0.004
_MOST_CYCLES = 5


def solve(level: ShardedLevel, options: MethodOptions) -> Future:
    """Labels 0..k−1 in the order in which they first appear; −1 for a node without edges."""
    options.check_room(level.linked)
    workers, k = level.workers, int(options.k or 0)
    if k in (1, level.linked):
        return workers.run(_forced, level.mass, k)
    level, rng = _in_own_units(level), np.random.default_rng(options.seed)
    cells, sample = assign_cells(level, *sketch(level, k or None, int(options.seed)), rng)
    found = _find_communities(level, cells, sample, options.resolution, k or 1, rng)
    if k:
        return _exactly_k(level, found, k, sample, rng)
    return _connect(level, found.labels, options)


def _find_communities(
    level: ShardedLevel,
    cells: Future,
    sample: Sample,
    resolution: float,
    at_least: int,
    rng: np.random.Generator,
) -> Communities:
    """Group the cells; then, unless the features bear the result out, search group by group."""
    report("refining", 0.0)
    asked = Objective.modularity(level.volume, resolution)
    cells = local_moves(level, cells, Rules(asked), sweeps=1)
    if is_shared(level.entries):
        pyramid = Pyramid.of_clusters(level, cells, sample)
        labels, objective = group_cells(pyramid.top, asked, at_least, rng)
        if is_clear(pyramid.sample, labels, at_least):
            return Communities(pyramid.descend(labels, Rules(objective)), objective, True)

    pyramid = Pyramid.inside(level, cells, sample, asked.penalty, at_least, rng)
    labels, objective, _ = find_communities(
        pyramid.top, pyramid.labels, pyramid.sample, resolution, at_least, rng
    )
    rules = Rules(objective, may_found=True)
    return Communities(_improve(pyramid, labels, sample, rules, at_least, rng), objective, False)


def _improve(
    pyramid: Pyramid,
    labels: Indices,
    sample: Sample,
    rules: Rules,
    k: int,
    rng: np.random.Generator,
) -> Future:
    """Hand the top's labels down, then go up through new groups and down again while that pays."""
    level, objective = pyramid.below[0][0], rules.objective
    for done in range(_MOST_CYCLES):
        report("refining", done / _MOST_CYCLES)
        before = modularity(pyramid.top, labels, objective)
        held = pyramid.descend(labels, rules)
        del pyramid
        pyramid = Pyramid.inside(level, held, sample, objective.penalty, k, rng)
        labels = improve(pyramid.top, pyramid.labels, rules, rng)
        if modularity(pyramid.top, labels, objective) - before <= _SMALL_GAIN * abs(before):
            break
    return pyramid.descend(labels, rules)


def _exactly_k(
    level: ShardedLevel, found: Communities, k: int, sample: Sample, rng: np.random.Generator
) -> Future:
    labels, objective, clear = found
    may_be_torn = not clear and may_tear(objective, level.volume)
    if level.workers.ask(label_count, labels) <= k and not may_be_torn:
        return level.workers.run(_split_off, level.mass, labels, k)
    if clear:
        pyramid = Pyramid.of_clusters(level, labels, sample)
    else:
        pyramid = Pyramid.inside(level, labels, sample, objective.penalty, k, rng)
    # The sampled features of each group stand for all of them.
    features = np.zeros((pyramid.top.graph.n, sample.points.shape[1]), np.float32)
    np.add.at(features, pyramid.sample.nodes, sample.points)
    found = Communities(pyramid.labels, objective, clear)
    labels, objective = exactly_k(pyramid.top, found, k, features, pyramid.sample, rng)
    return pyramid.descend(labels, Rules(objective, may_empty=False))


def _connect(level: ShardedLevel, labels: Future, options: MethodOptions) -> Future:
    """Make every cluster connected, and large enough unless it is a whole island."""
    labels = components_within(level, labels)
    if options.min_cluster_size == 1:
        return labels
    sizes = level.workers.ask(cluster_sizes, labels).astype(np.float64)
    objective = Objective.modularity(level.volume, options.resolution)
    merged = absorb_small(fetch_quotient(level, labels), sizes, options.min_cluster_size, objective)
    return level.workers.run(spread, renumber(merged), labels)


def cluster_sizes(labels: Indices) -> Offsets:
    return np.bincount(labels + 1, minlength=1)[1:]


def _in_own_units(level: ShardedLevel) -> ShardedLevel:
    survey = list(chain(*level.workers.fetch(level.map(_survey))))
    if min(low for low, _, _ in survey) == max(high for _, high, _ in survey) == 1:
        return level
    return ShardedLevel.of(level.workers, level.bounds, level.map(_rescaled, survey))


def _survey(block: Block) -> Survey:
    return survey_weights(block.rows)


def _rescaled(block: Block, survey: Survey) -> Block:
    return Block(block.first, in_own_units(block.rows, survey))


def _forced(degree: Floats, k: int) -> Indices:
    """One cluster, or one for each node."""
    labels = (degree > 0).astype(np.int32) - 1
    return labels if k == 1 else singletons(labels)


def _split_off(degree: Floats, labels: Indices, k: int) -> Indices:
    labels, linked = labels.copy(), labels >= 0
    labels[linked] = split_off(degree[linked], labels[linked], k)
    return renumber(labels)
