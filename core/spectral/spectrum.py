"""Where the eigenvalues lie, estimated by Lanczos quadrature without any eigenvector."""

from collections.abc import Iterator
from itertools import islice
from typing import NamedTuple, Protocol

import numpy as np

from warmcut.core.base.arrays import Floats, Keys, Signals
from warmcut.core.base.compiled import kernel
from warmcut.core.base.noise import noise
from warmcut.core.base.progress import report
from warmcut.core.base.simd import aligned_zeros
from warmcut.core.base.threads import over_blocks
from warmcut.core.spectral.chebyshev import Interval
from warmcut.core.spectral.laplacian import Factors, Laplacian

# A step this short, as a share of the spectrum's bound, is float32 rounding and nothing more.
_EXHAUSTED = 1e-5


class Spectrum(NamedTuple):
    """About `counts[j]` eigenvalues lie around `values[j]`, and all of them in `interval`."""

    values: Floats
    counts: Floats
    interval: Interval

    @classmethod
    def from_lanczos(cls, steps: list[tuple[float, float]], n: int, bound: float) -> "Spectrum":
        """The Gauss quadrature whose recurrence has the coefficients (α, β) in `steps`."""
        alpha, beta = np.array(steps).T
        values, vectors = np.linalg.eigh(np.diag(alpha) + np.diag(beta[:-1], -1))
        # The outer values lie inside the spectrum, by about their residuals.
        padding = np.abs(beta[-1] * vectors[-1]) + _EXHAUSTED * 10 * bound
        low, high = max(values[0] - padding[0], 0.0), min(values[-1] + padding[-1], bound)
        return cls(values.clip(low, high), n * vectors[0] ** 2, (float(low), float(high)))

    def kth(self, k: float) -> float:
        """The k-th smallest eigenvalue. Counts grow so fast that they are read on a log scale."""
        ranks = (np.cumsum(self.counts) - self.counts / 2).clip(np.finfo(float).tiny)
        return float(np.interp(np.log(k), np.log(ranks), self.values))


class Probes(Protocol):
    """Lanczos's two latest vectors, wherever they are kept. Products are weighted by mass."""

    n: int
    bound: float

    def advance(self, factors: Factors) -> float:
        """Replace the older vector by a step from the newer, and return their product."""

    def orthogonalise(self, amount: float) -> float:
        """Take `amount` of the older vector from the newer, and return its squared length."""


class LocalProbes:
    """`width` random signals that are treated as one vector."""

    def __init__(self, laplacian: Laplacian, keys: Keys, seed: int, width: int) -> None:
        self.n, self.bound = len(keys), laplacian.bound
        self._laplacian, self._mass = laplacian, laplacian.scale**-2
        self._newer = noise(keys, laplacian.scale, width, ~seed)
        self._older = aligned_zeros(self.n, width)

    def advance(self, factors: Factors) -> float:
        self._laplacian.step(self._older, self._newer, self._newer, factors)
        self._newer, self._older = self._older, self._newer
        return subtract_and_dot(self._newer, self._newer, 0.0, self._older, self._mass)

    def orthogonalise(self, amount: float) -> float:
        return subtract_and_dot(self._newer, self._older, amount, self._newer, self._mass)


def estimate_spectrum(laplacian: Laplacian, steps: int = 60, seed: int = 0) -> Spectrum:
    n = laplacian.graph.n
    recurrence = lanczos(LocalProbes(laplacian, np.arange(n, dtype=np.uint64), seed, width=4))
    return Spectrum.from_lanczos(list(islice(recurrence, steps)), n, laplacian.bound)


def lanczos(probes: Probes) -> Iterator[tuple[float, float]]:
    """Yield (α, β) of each step."""
    # The vectors keep their lengths; the factors of the next step divide them out.
    bound, length, back = probes.bound, probes.orthogonalise(0.0) ** 0.5, 0.0
    while True:
        report("estimating the spectrum", 0.0)
        alpha = probes.advance((1 / (bound * length), 0.0, 0.0, -back)) / length
        beta = probes.orthogonalise(alpha / length) ** 0.5
        yield alpha * bound, beta * bound
        if beta < _EXHAUSTED:
            return
        length, back = beta, beta / length


def subtract_and_dot(x: Signals, y: Signals, amount: float, z: Signals, mass: Floats) -> float:
    """x ← x − amount·y, and then xᵀ M z."""
    return sum(over_blocks(_subtract_and_dot, len(x), len(x), x, y, amount, z, mass))


@kernel
def _subtract_and_dot(
    first: int, last: int, x: Signals, y: Signals, amount: float, z: Signals, mass: Floats
) -> float:
    total = 0.0
    for node in range(np.uint64(first), np.uint64(last)):
        dot = np.float32(0)
        for column in range(x.shape[1]):
            x[node, column] -= np.float32(amount) * y[node, column]
            dot += x[node, column] * z[node, column]
        total += mass[node] * dot
    return total
