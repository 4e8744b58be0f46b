"""Counting eigenvalues by filtering random signals.

For white noise r and a low-pass filter h, the mean of rᵀh(L)r is tr h(L): the number of
eigenvalues below the cut. The moments rᵀTⱼ(L)r give that for every cut from one recurrence.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numpy.polynomial.chebyshev import chebmul

from warmcut.core.base.arrays import Floats, Signals
from warmcut.core.base.compiled import kernel
from warmcut.core.base.noise import noise
from warmcut.core.base.progress import report
from warmcut.core.base.simd import aligned_zeros
from warmcut.core.base.threads import over_blocks
from warmcut.core.spectral.chebyshev import Filter, jackson
from warmcut.core.spectral.laplacian import Laplacian

_PROBES = 32
_BISECTIONS = 40


class Moments(NamedTuple):
    """`traces[j]` estimates tr Tⱼ(L), for a spectrum inside [0, `bound`]."""

    traces: Floats
    bound: float

    @classmethod
    def measure(cls, laplacian: Laplacian, order: int, seed: int) -> "Moments":
        """Moments up to 2 × `order` from `order` products, as 2 TᵢTⱼ = Tᵢ₊ⱼ + Tᵢ₋ⱼ."""
        n, mass = laplacian.graph.n, laplacian.scale**-2

        def dot(x: Signals, y: Signals) -> float:
            return sum(over_blocks(_dot, n, 4 * n, x, y, mass))

        current = noise(np.arange(n, dtype=np.uint64), laplacian.scale, _PROBES, seed)
        other = aligned_zeros(n, _PROBES)
        products = [dot(current, current)]
        for j in range(order):
            report("counting eigenvalues", j / order)
            twice = 2.0 if j else 1.0
            laplacian.step(
                other, current, current, (2 * twice / laplacian.bound, -twice, 0.0, -1.0)
            )
            products += [dot(other, current), dot(other, other)]
            current, other = other, current
        traces = 2 * np.array(products) - np.resize(products[:2], len(products))
        return cls(traces * (n / traces[0]), laplacian.bound)

    def low_pass(self, cut: float) -> Filter:
        """The Jackson-damped filter of the order that was measured."""
        return Filter.low_pass(cut, (0.0, self.bound), jackson(len(self.traces) // 2))

    def energy_below(self, cut: float) -> float:
        """The published eigencount, ‖h(L) r‖²."""
        series = self.low_pass(cut).coefficients
        square = chebmul(series, series)
        return float((square * self.traces[: len(square)]).sum())

    def count_below(self, cut: float) -> float:
        """rᵀh(L)r with twice the order. Unlike the energy, it counts ½ at the cut, not ¼."""
        step = Filter.low_pass(cut, (0.0, self.bound), jackson(len(self.traces) - 1))
        return float((step.coefficients * self.traces).sum())

    def bisect(self, count: Callable[[float], float], target: float, slack: float = 0.0) -> float:
        """A cut at which `count` is within `slack` of `target`."""
        low, high = 0.0, self.bound
        for _ in range(_BISECTIONS):
            cut = (low + high) / 2
            excess = count(cut) - target
            if abs(excess) < slack:
                break
            low, high = (low, cut) if excess > 0 else (cut, high)
        return cut


def projector(laplacian: Laplacian, k: int, order: int, seed: int) -> Filter:
    """The low-pass filter whose eigencount rounds to k: about the projector on k eigenvectors."""
    moments = Moments.measure(laplacian, order, seed)
    return moments.low_pass(moments.bisect(moments.energy_below, k, slack=0.5))


@kernel
def _dot(first: int, last: int, x: Signals, y: Signals, mass: Floats) -> float:
    """Σ xᵀ M y over the columns, in float64: a very light node's square overflows float32."""
    sums = np.zeros(_PROBES)
    for node in range(np.uint64(first), np.uint64(last)):
        weight = mass[node]
        for column in range(_PROBES):
            sums[column] += weight * x[node, column] * y[node, column]
    total = 0.0
    for column in range(_PROBES):
        total += sums[column]
    return total
