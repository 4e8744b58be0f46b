"""The default method under `objective="ratio"`."""

import numpy as np

from warmcut.core.base.adjacency import Adjacency
from warmcut.core.base.arrays import Indices
from warmcut.core.base.groups import components_within
from warmcut.core.community.level import Level
from warmcut.core.community.merge import merge_and_move, merge_communities, small_components
from warmcut.core.community.moves import Rules
from warmcut.core.community.objective import Objective
from warmcut.core.spectral.cells import assign_cells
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
        islands = level.quotient(components)
        return merge_communities(islands, k, objective, small_components(islands, k))[components]

    features = sketch(Laplacian.normalized(graph, regularizer(graph) / 100), k, seed).features
    cells = assign_cells(features, level.mass, k, np.random.default_rng(seed))
    cells = components_within(graph, cells)
    # The least ratio cut often takes off small dangling parts, which no sample shows.
    found = [merge_and_move(level, k, objective)]
    if cells.max() + 1 >= k:
        grouping = merge_and_move(level.quotient(cells), k, objective)
        found.append(level.move(grouping[cells], Rules(objective, may_empty=False)))
    return min(found, key=lambda labels: level.quotient(labels).relative_cut())
