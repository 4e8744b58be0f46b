"""The default method on row blocks."""

from itertools import chain

import numpy as np

from warmcut.adapters.dask.graph import Block, ShardedLevel
from warmcut.adapters.dask.level import DaskLevel
from warmcut.adapters.dask.workers import Future
from warmcut.core.base.groups import renumber
from warmcut.core.base.units import Survey, in_own_units, survey_weights
from warmcut.core.methods.compressive import compressive
from warmcut.core.methods.options import MethodOptions


def solve(graph: ShardedLevel, options: MethodOptions) -> Future:
    """Labels 0..k−1 in the order in which they first appear; −1 for a node without edges."""
    options.check_room(graph.linked)
    level = DaskLevel(**vars(_in_own_units(graph)))
    if options.k == 1:
        return level.run(np.minimum, level.singletons(), 0)
    if graph.linked in (0, options.k):
        return level.singletons()
    return level.run(renumber, compressive(level, options).labels)


def _in_own_units(level: ShardedLevel) -> ShardedLevel:
    survey = list(chain(*level.workers.fetch(level.map(_survey))))
    if min(low for low, _, _ in survey) == max(high for _, high, _ in survey) == 1:
        return level
    return ShardedLevel.of(level.workers, level.bounds, level.map(_rescaled, survey))


def _survey(block: Block) -> Survey:
    return survey_weights(block.rows)


def _rescaled(block: Block, survey: Survey) -> Block:
    return Block(block.first, in_own_units(block.rows, survey))
