"""Node features: random signals, filtered down to the Laplacian's first k eigenvectors."""

from typing import NamedTuple

import numpy as np

from warmcut.core.base.adjacency import Adjacency
from warmcut.core.base.arrays import Keys, Signals
from warmcut.core.base.noise import noise
from warmcut.core.spectral.chebyshev import Filter
from warmcut.core.spectral.laplacian import Laplacian
from warmcut.core.spectral.projector import design_filter, probe_count
from warmcut.core.spectral.spectrum import LocalProbes


class Sketch(NamedTuple):
    """`features` is `filter`(L) applied to random signals. It passes about `rank` eigenvectors."""

    features: Signals
    filter: Filter
    rank: int


def regularizer(graph: Adjacency) -> float:
    """τ, half the mean degree. Without it, dangling trees and small components would own the
    first eigenvectors."""
    return regularizer_for(float(graph.degree.sum()), int(np.count_nonzero(graph.degree)))


def regularizer_for(volume: float, linked: int) -> float:
    return 0.5 * volume / max(1, linked)


def sketch(
    laplacian: Laplacian,
    k: int | None,
    seed: int,
    *,
    keys: Keys | None = None,
    width: int | None = None,
) -> Sketch:
    """Features whose rows keep the angles between the rows of the first k eigenvectors.

    Each node's signals are hashed from its key, by default its number. `width` is 16 or 32.
    """
    if keys is None:
        keys = np.arange(laplacian.graph.n, dtype=np.uint64)
    low_pass, rank = design_filter(LocalProbes(laplacian, keys, seed, probe_count(k)), k)
    signals = noise(keys, laplacian.scale, width or signal_count(rank, low_pass), seed)
    return Sketch(low_pass.run(laplacian, signals, compact=True), low_pass, rank)


def signal_count(rank: int, low_pass: Filter) -> int:
    """16 signals tell a few hundred clusters apart, unless the gap is narrow and so the order
    high. Features need only be good enough for local moves to finish the work."""
    return 32 if rank > 256 or (rank > 16 and low_pass.order > 12) else 16
