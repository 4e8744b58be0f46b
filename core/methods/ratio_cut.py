"""The default method under `objective="ratio"`."""

import numpy as np

from warmcut.core.base.adjacency import Adjacency
from warmcut.core.base.arrays import Indices
from warmcut.core.base.groups import components_within
from warmcut.core.community.coarsen import Level
from warmcut.core.community.merge import merge_and_move, merge_communities
from warmcut.core.community.moves import Rules, local_moves
from warmcut.core.community.objective import Objective
from warmcut.core.methods.communities import is_clear, is_small
from warmcut.core.spectral.cells import Sample, assign_cells
from warmcut.core.spectral.features import regularizer, sketch
from warmcut.core.spectral.laplacian import Laplacian


def compressive_ratio(graph: Adjacency, k: int, seed: int) -> Indices:
    """k clusters with a small ratio cut, for a graph in which every node has edges.

    One hub stretches the spectrum of D − W beyond any short polynomial. So the cells come from
    the normalized Laplacian, with next to no τ as dangling parts are wanted here, and the merges
    and moves that follow minimise the ratio cut.
    """
    level, objective = Level(graph, np.ones(graph.n)), Objective.ratio_cut()
    components = components_within(graph, np.zeros(graph.n, np.int32))
    if components.max() + 1 >= k:
        return merge_communities(level.quotient(components), k, objective)[components]

    rng = np.random.default_rng(seed)
    features = sketch(Laplacian.normalized(graph, regularizer(graph) / 100), k, seed).features
    sample = Sample.of(features, level.mass, k, rng)
    cells = components_within(graph, assign_cells(features, sample, k, rng))
    found = []
    if cells.max() + 1 >= k:
        grouping = merge_and_move(level.quotient(cells), k, objective)
        found.append(local_moves(level, grouping[cells], Rules(objective, may_empty=False)))
    if not found or is_small(level) or not is_clear(sample, found[0], k):
        # The least ratio cut often takes off small dangling parts, which no sample shows.
        found.append(merge_and_move(level, k, objective))
    return min(found, key=lambda labels: _ratio_cut(level.quotient(labels)))


def _ratio_cut(clusters: Level) -> float:
    return float((clusters.graph.degree / clusters.mass).sum())
