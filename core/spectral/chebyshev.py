"""Polynomial graph filters."""

from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np
from numpy.polynomial import chebyshev
from numpy.typing import ArrayLike

from warmcut.core.base.arrays import Floats, Signals
from warmcut.core.base.compiled import kernel
from warmcut.core.base.progress import report
from warmcut.core.base.simd import (
    Lanes,
    add_scaled,
    aligned_zeros,
    compact_type,
    fill,
    lanes,
    load,
    store,
)
from warmcut.core.base.threads import over_blocks
from warmcut.core.spectral.laplacian import Factors, Laplacian

Interval = tuple[float, float]

# Filtered signals are far smaller than their input. This keeps both in float16's range.
_HEADROOM = 64.0


class Filter(NamedTuple):
    """h(λ) = Σ cⱼ Tⱼ(t), where t runs from −1 to 1 as λ runs over `interval`.

    The series diverges outside the interval, which must therefore hold the whole spectrum.
    """

    coefficients: Floats
    interval: Interval

    @classmethod
    def low_pass(cls, cut: float, interval: Interval, damping: Floats) -> "Filter":
        """The series of the step that is 1 below `cut`, with term j scaled by `damping[j]`."""
        angle = np.arccos(np.clip(to_unit(cut, interval), -1, 1))
        j = np.arange(1, len(damping))
        series = np.concatenate([[1 - angle / np.pi], -2 * np.sin(j * angle) / (np.pi * j)])
        return cls(series * damping, interval)

    @classmethod
    def through(cls, gain: Callable[[Floats], Floats], interval: Interval, order: int) -> "Filter":
        """The polynomial that equals `gain` at the Chebyshev points of the interval."""
        series = chebyshev.Chebyshev.interpolate(gain, order, interval)
        return cls(np.asarray(series.coef, np.float64), interval)

    @property
    def order(self) -> int:
        return len(self.coefficients) - 1

    def gain(self, eigenvalues: ArrayLike) -> Floats:
        return np.asarray(chebyshev.chebval(to_unit(eigenvalues, self.interval), self.coefficients))

    def run(self, laplacian: Laplacian, signals: Signals, *, compact: bool = False) -> Signals:
        """h(L) z, for signals z in the form that `Laplacian` describes, 16 or 32 to a row.

        Clenshaw's recurrence, bⱼ = cⱼ z + 2 t(L) bⱼ₊₁ − bⱼ₊₂, needs only two more arrays.
        `compact` keeps those in float16. The step waits on memory, so that nearly halves its
        time; it leaves three digits, and needs signals and gains of about 1.
        """
        newer = self.begin(signals, compact=compact)
        older = aligned_zeros(len(newer), newer.shape[1], newer.dtype)
        for factors in self.steps():
            laplacian.step(older, newer, signals, factors)
            newer, older = older, newer
        del older
        return self.finish(newer)

    def begin(self, signals: Signals, *, compact: bool) -> Signals:
        """The first term of the recurrence."""
        rows, width = signals.shape
        term = aligned_zeros(rows, width, compact_type() if compact else np.float32)
        return _copy_scaled(term, signals, self.coefficients[-1] * _HEADROOM)

    def steps(self) -> Iterator[Factors]:
        """The factors with which `Laplacian.step` makes each further term."""
        low, high = self.interval
        slope, shift = 2 / (high - low), -(high + low) / (high - low)
        for j in reversed(range(self.order)):
            twice = 2 if j else 1
            yield twice * slope, twice * shift, float(self.coefficients[j] * _HEADROOM), -1.0
            report("filtering", 1 - j / self.order)

    @staticmethod
    def finish(term: Signals) -> Signals:
        """The filtered signals, from the last term."""
        return _copy_scaled(aligned_zeros(*term.shape), term, 1 / _HEADROOM)

    def apply(self, laplacian: Laplacian, signals: Floats) -> Floats:
        """h(S) x for the symmetric Laplacian S and any n × d signals x, to float32 precision."""
        scale = laplacian.scale[:, None]
        filtered = np.empty(signals.shape)
        width = 16 if signals.shape[1] <= 16 else 32
        for first in range(0, signals.shape[1], width):
            columns = signals[:, first : first + width] * scale
            size = np.abs(columns).max(axis=0).clip(np.finfo(float).tiny)
            block = aligned_zeros(len(columns), width)
            block[:, : len(size)] = columns / size
            result = self.run(laplacian, block)[:, : len(size)]
            filtered[:, first : first + width] = result * size / scale
        return filtered


def to_unit(eigenvalues: ArrayLike, interval: Interval) -> Floats:
    low, high = interval
    return (2 * np.asarray(eigenvalues, np.float64) - low - high) / (high - low)


def jackson(order: int) -> Floats:
    """The damping under which a step's series never leaves [0, 1]."""
    j, angle = np.arange(order + 1), np.pi / (order + 2)
    return np.asarray(
        (1 - j / (order + 2)) * np.cos(j * angle) + np.sin(j * angle) / np.tan(angle) / (order + 2)
    )


def _copy_scaled(out: Signals, signals: Signals, factor: float) -> Signals:
    over_blocks(_copy_vectors, out.size // 16, out.size // 8, out, signals, factor, lanes(16))
    return out


@kernel
def _copy_vectors(
    first: int, last: int, out: Signals, signals: Signals, factor: float, like: Lanes
) -> None:
    for at in range(first * len(like), last * len(like), len(like)):
        store(out, at, add_scaled(fill(0.0, like), factor, load(signals, at, like)))
