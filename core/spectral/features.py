"""Node features: random signals, filtered down to the Laplacian's first k eigenvectors."""

from typing import NamedTuple

import numpy as np

from warmcut.core.base.adjacency import Adjacency
from warmcut.core.base.arrays import Keys, Signals
from warmcut.core.base.noise import noise
from warmcut.core.spectral.chebyshev import Filter
from warmcut.core.spectral.laplacian import Laplacian
from warmcut.core.spectral.projector import design_filter
from warmcut.core.spectral.spectrum import LocalProbes

# Without this share of the mean degree added to each, dangling trees and small components would
# own the first eigenvectors.
TAU = 1 / 2
# A count of k eigenvalues from p probes is off by a share of about √(2 / pk).
PROBES = 4
# Features need only be good enough for local moves to finish the work.
SIGNALS = 16


class Sketch(NamedTuple):
    """`features` is `filter`(L) applied to random signals. It passes about `rank` eigenvectors."""

    features: Signals
    filter: Filter
    rank: int


def regularizer(graph: Adjacency) -> float:
    return regularizer_for(float(graph.degree.sum()), int(np.count_nonzero(graph.degree)))


def regularizer_for(volume: float, linked: int) -> float:
    return TAU * volume / max(1, linked)


def sketch(
    laplacian: Laplacian,
    k: int | None,
    seed: int,
    *,
    keys: Keys | None = None,
    width: int = SIGNALS,
) -> Sketch:
    """Features whose rows keep the angles between the rows of the first k eigenvectors.

    Each node's signals are hashed from its key, by default its number. `width` is 16 or 32.
    """
    if keys is None:
        keys = np.arange(laplacian.graph.n, dtype=np.uint64)
    low_pass, rank = design_filter(LocalProbes(laplacian, keys, seed, PROBES), k)
    signals = noise(keys, laplacian.scale, width, seed)
    return Sketch(low_pass.run(laplacian, signals, compact=True), low_pass, rank)
