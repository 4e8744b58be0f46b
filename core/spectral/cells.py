"""From filtered signals to cells: groups of similar nodes, several to a cluster."""

import numpy as np

from warmcut.core.base.adjacency import Adjacency
from warmcut.core.base.arrays import Floats, Indices, Signals
from warmcut.core.base.groups import renumber
from warmcut.core.base.progress import report
from warmcut.core.spectral.features import regularizer, sketch
from warmcut.core.spectral.kmeans import draw, kmeans, nearest, unit_rows
from warmcut.core.spectral.laplacian import Laplacian

# Spare centres keep two clusters from sharing one.
CELLS_PER_CLUSTER = 4
SAMPLES_PER_CELL = 50
KMEANS_ROUNDS = 8


def find_cells(graph: Adjacency, rank: int, rng: np.random.Generator) -> Indices:
    """Filter random signals, cluster a sample of the nodes, and extend that to all."""
    laplacian = Laplacian.normalized(graph, regularizer(graph))
    features = sketch(laplacian, rank, int(rng.integers(2**63))).features
    return assign_cells(features, graph.degree, rank, rng)


def assign_cells(features: Signals, mass: Floats, rank: int, rng: np.random.Generator) -> Indices:
    centres = cell_centres(features[draw_sample(mass, rank, rng)], rank, rng)
    return renumber(nearest(features, centres)[0])


def draw_sample(mass: Floats, rank: int, rng: np.random.Generator) -> Indices:
    """Nodes drawn by their mass, as the features of heavy ones are the least noisy."""
    return draw(mass, SAMPLES_PER_CELL * CELLS_PER_CLUSTER * rank, rng)


def cell_centres(sample: Signals, rank: int, rng: np.random.Generator) -> Signals:
    """Directions, so that a node's nearest does not depend on the length of its features."""
    report("assigning nodes", 0.0)
    count, rounds = CELLS_PER_CLUSTER * rank, KMEANS_ROUNDS
    return unit_rows(kmeans(unit_rows(sample), count, rng, steps=rounds, seeding_rounds=rounds))
