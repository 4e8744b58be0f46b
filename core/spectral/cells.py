"""From features to cells: small groups of similar nodes, several to a cluster."""

from typing import NamedTuple

import numpy as np

from warmcut.core.base.arrays import Floats, Indices, Signals
from warmcut.core.base.progress import report
from warmcut.core.spectral.kmeans import draw, kmeans, nearest, sums_by_label, unit_rows

_CELLS_PER_CLUSTER = 3
_FEWEST_CELLS = 16
_MOST_CELLS = 8192
_FEWEST_SAMPLES = 2000
_SAMPLES_PER_CELL = 10


class Sample(NamedTuple):
    """Nodes drawn by degree, whose features are the least noisy, and those at unit length."""

    nodes: Indices
    points: Signals

    @classmethod
    def of(cls, features: Signals, degree: Floats, rank: int, rng: np.random.Generator) -> "Sample":
        nodes = draw(degree, max(_FEWEST_SAMPLES, _SAMPLES_PER_CELL * cell_count(rank)), rng)
        return cls(nodes, unit_rows(features[nodes]))

    def centres(self, count: int, rng: np.random.Generator, steps: int = 4) -> Signals:
        """Directions, so that a node's nearest does not depend on the length of its features."""
        return unit_rows(kmeans(self.points, count, rng, steps=steps, seeding_rounds=8))

    def agreement(self, labels: Indices) -> float:
        """The share of the features' variance that the clusters explain, beyond chance."""
        _, dense, sizes = np.unique(labels[self.nodes], return_inverse=True, return_counts=True)
        sums = sums_by_label(self.points, dense.astype(np.int32))
        count, squares = len(dense), float(np.square(self.points).sum())
        within = squares - float((np.square(sums).sum(axis=1) / sizes).sum())
        total = squares - float(np.square(sums.sum(axis=0)).sum()) / count
        if count == len(sizes) or total <= 0:
            return 0.0
        return 1 - within / (count - len(sizes)) / (total / (count - 1))


def cell_count(rank: int) -> int:
    return min(max(_CELLS_PER_CLUSTER * rank, _FEWEST_CELLS), _MOST_CELLS)


def assign_cells(features: Signals, sample: Sample, rank: int, rng: np.random.Generator) -> Indices:
    report("assigning nodes", 0.0)
    return nearest(features, sample.centres(cell_count(rank), rng))[0]
