"""The default method: filter random signals, sample, cluster, extend, and refine."""

import numpy as np

from warmcut.core.base.adjacency import Adjacency
from warmcut.core.base.arrays import Indices, Signals
from warmcut.core.base.groups import components_within
from warmcut.core.community.coarsen import Level
from warmcut.core.community.merge import absorb_small
from warmcut.core.community.objective import Objective
from warmcut.core.methods.communities import find_communities
from warmcut.core.methods.fixed_k import exactly_k
from warmcut.core.spectral.cells import Sample, assign_cells
from warmcut.core.spectral.features import regularizer, sketch
from warmcut.core.spectral.laplacian import Laplacian


def compressive(graph: Adjacency, k: int | None, seed: int, resolution: float = 1.0) -> Indices:
    """Labels 0..k−1, for a graph in which every node has edges, and k ≤ n."""
    features, _, rank = sketch(Laplacian.normalized(graph, regularizer(graph)), k, seed)
    return round_features(graph, features, rank, k, seed, resolution)[0]


def round_features(
    graph: Adjacency,
    features: Signals,
    rank: int,
    k: int | None,
    seed: int,
    resolution: float = 1.0,
) -> tuple[Indices, Objective]:
    """The clusters that a sketch of `rank` eigenvectors leads to, and what they maximise."""
    rng = np.random.default_rng(seed)
    level = Level.by_volume(graph)
    sample = Sample.of(features, graph.degree, rank, rng)
    cells = assign_cells(features, sample, rank, rng)
    found = find_communities(level, cells, sample, resolution, k or 1, rng)
    return exactly_k(level, found, k, features, sample, rng) if k else found[:2]


def connect(graph: Adjacency, labels: Indices, resolution: float = 1.0, least: int = 1) -> Indices:
    """Make every cluster connected, and of `least` nodes or more unless it is a whole island."""
    labels = components_within(graph, labels)
    if least == 1:
        return labels
    clusters = Level.by_volume(graph).quotient(labels)
    objective = Objective.modularity(clusters.mass.sum(), resolution)
    return absorb_small(clusters, np.bincount(labels).astype(np.float64), least, objective)[labels]
