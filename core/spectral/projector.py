"""The design of the default filter: the shortest that is close to the projector U Uᵀ.

A windowed series damps everywhere alike. A least-squares fit, with its error summed over the
graph's own eigenvalues, spends its zeros where those are, and so needs a far lower order.
"""

import numpy as np
from numpy.polynomial.chebyshev import chebvander

from warmcut.core.base.arrays import Floats
from warmcut.core.spectral.chebyshev import Filter, to_unit
from warmcut.core.spectral.spectrum import Probes, Spectrum, lanczos

# The share of the projector's squared norm that the quadrature must tell from the rest of the
# spectrum, and the share of that which the filter must then explain.
FIT = 0.9
# A thin spread of imagined eigenvalues, this many for each wanted one, keeps the fit tame
# between the quadrature's nodes.
IMAGINED = 0.02
# These resolve a gap of about 1 / 30² of the spectrum at its end.
MOST_STEPS = 30


def design_filter(probes: Probes, k: int | None) -> tuple[Filter, int]:
    """The filter, and the number of eigenvectors that it passes: k, if that is given.

    Lanczos runs until it has half as many steps again as the filter needs, as a quadrature
    cannot judge a polynomial with as many coefficients as it has nodes. Any eigenvalue that
    such a filter could blow up has then been seen.
    """
    steps = []
    for step in lanczos(probes):
        steps.append(step)
        spectrum = Spectrum.from_lanczos(steps, probes.n, probes.bound)
        passed = k or _count_before_gap(spectrum)
        wanted, last = _wanted_shares(spectrum.counts, passed), len(steps) >= MOST_STEPS
        if last or spectrum.counts @ wanted**2 >= FIT * passed:
            low_pass = _fit(spectrum, passed, most_order=len(steps) * 2 // 3 + (not last))
            if low_pass.order <= len(steps) * 2 // 3:
                return low_pass, passed

    # Lanczos ran out of distinct eigenvalues, so its quadrature is exact.
    return _fit(spectrum, passed, most_order=len(steps)), passed


def _count_before_gap(spectrum: Spectrum) -> int:
    """The most eigenvalues, up to 2√n, that a wide gap between the quadrature's nodes follows.

    The gap after the first node does not count: that may be the eigenvector of one sign.
    """
    ranks = np.cumsum(spectrum.counts)
    most = 2 * ranks[-1] ** 0.5
    ranks = ranks[1:-1][ranks[1:-1] <= most]
    if not len(ranks):
        return max(2, round(most / 2))
    gaps = np.diff(spectrum.values)[1 : len(ranks) + 1]
    return max(2, round(ranks[gaps >= gaps.max() / 2][-1]))


def _wanted_shares(counts: Floats, k: int) -> Floats:
    """The share of each node's eigenvalues that is among the first k."""
    below = np.cumsum(counts) - counts
    return np.asarray((k - below).clip(0, counts) / counts.clip(np.finfo(float).tiny))


def _fit(spectrum: Spectrum, k: int, most_order: int) -> Filter:
    nodes, wanted = to_unit(spectrum.values, spectrum.interval), _wanted_shares(spectrum.counts, k)
    grid = np.cos(np.linspace(0, np.pi, 2 * len(nodes) + 2))
    points = np.concatenate([nodes, grid])
    target = np.concatenate([wanted, np.interp(grid, nodes, wanted)])
    root = np.sqrt(np.concatenate([spectrum.counts, np.full(len(grid), IMAGINED * k / len(grid))]))

    # One QR factorisation gives the best fit of every order, and what each explains.
    basis, triangle = np.linalg.qr(root[:, None] * chebvander(points, len(nodes) - 1))
    parts = basis.T @ (root * target)
    explained = np.cumsum(parts**2)
    order = min(int(np.searchsorted(explained, FIT * explained[-1])), most_order)
    coefficients = np.linalg.solve(triangle[: order + 1, : order + 1], parts[: order + 1])
    peak = np.abs(chebvander(grid, order) @ coefficients).max()
    return Filter(coefficients / peak, spectrum.interval)
