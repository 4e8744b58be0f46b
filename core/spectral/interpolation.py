"""From the labels of a few nodes to the labels of all, as the smoothest signals that fit them."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from warmcut.core.base.arrays import Floats, Indices
from warmcut.core.base.errors import TooLargeError
from warmcut.core.base.progress import report, reporting_to
from warmcut.core.spectral.chebyshev import Filter
from warmcut.core.spectral.laplacian import Laplacian

_GAMMA = 1e-3
_MOST_WORK = 2 * 10**9  # classes × edges
_AT_ONCE = 32


class Roughness(NamedTuple):
    """A penalty xᵀg(L)x, with the limits of the solver that suit it."""

    apply: Callable[[Floats], Floats]
    diagonal: Floats  # about that of g(L)
    level: Floats  # the height of an indicator at each node
    tolerance: float
    steps: int

    @classmethod
    def above(cls, low_pass: Filter, laplacian: Laplacian) -> "Roughness":
        """As published: g = 1 − h, which charges for all but the first k eigenvectors."""

        def apply(x: Floats) -> Floats:
            with reporting_to(lambda stage, done: None):
                return x - low_pass.apply(laplacian, x)

        ones = np.ones(laplacian.graph.n)
        return cls(apply, ones, ones, tolerance=1e-2, steps=100)

    @classmethod
    def along_edges(cls, laplacian: Laplacian) -> "Roughness":
        """g(λ) ∝ λ, which needs no gap in the spectrum. A step is cheap, and reaches one hop."""
        from scipy.sparse import diags_array

        root = diags_array(np.sqrt(laplacian.inverse_mass))
        matrix = diags_array(laplacian.diagonal) - root @ laplacian.graph.to_scipy() @ root
        matrix = matrix.tocsr() / laplacian.bound
        return cls(matrix.dot, matrix.diagonal(), 1 / laplacian.scale, tolerance=1e-4, steps=3_000)


def check_work(edges: int, classes: int) -> None:
    if classes * edges > _MOST_WORK:
        raise TooLargeError(
            f"interpolating {classes:,} clusters over {edges:,} edges is over the limit: "
            f"clusters × edges may be at most {_MOST_WORK:,}"
        )


def interpolate_labels(
    roughness: Roughness, known: Indices, labels: Indices
) -> tuple[Indices, Floats]:
    """Each node's label and its score, given the `labels` of the nodes `known`.

    For each label's indicator c, solve min ‖Mx − c‖² + γ xᵀg(L)x, where M picks the known
    nodes. Scale each x to unit norm; a node takes the label whose x is largest there.
    """
    n, classes = len(roughness.level), int(labels.max()) + 1
    best, score = np.zeros(n, np.int32), np.full(n, -np.inf)
    for first in range(0, classes, _AT_ONCE):
        report("interpolating", first / classes)
        indicators = np.zeros((n, min(_AT_ONCE, classes - first)))
        indicators[known] = labels[:, None] == first + np.arange(indicators.shape[1])
        x = _solve(roughness, known, indicators * roughness.level[:, None])
        x /= np.sqrt(_dots(x, x))
        top = x.max(axis=1)
        best = np.where(top > score, first + x.argmax(axis=1).astype(np.int32), best)
        score = np.maximum(score, top)
    return best, score


def _solve(roughness: Roughness, known: Indices, right: Floats) -> Floats:
    """(MᵀM + γ g(L)) x = `right`, by preconditioned conjugate gradients on all columns at once.

    The first guess already fits the known nodes, so what is left to solve is the smoothness.
    """

    def system(x: Floats) -> Floats:
        image = _GAMMA * roughness.apply(x)
        image[known] += x[known]
        return image

    diagonal = _GAMMA * roughness.diagonal[:, None]
    diagonal[known] += 1
    x = right / diagonal
    residual = right - system(x)
    direction = residual / diagonal
    size = _dots(residual, direction)
    enough = roughness.tolerance**2 * size
    for _ in range(roughness.steps):
        if (size <= enough).all():
            break
        image = system(direction)
        curvature = _dots(direction, image)
        going = (size > enough) & (curvature > 0)
        step = np.divide(size, curvature, out=np.zeros_like(size), where=going)
        x += step * direction
        residual -= step * image
        scaled = residual / diagonal
        size, previous = _dots(residual, scaled) * going, size
        direction *= np.divide(size, previous, out=np.zeros_like(size), where=going)
        direction += scaled
    return x


def _dots(x: Floats, y: Floats) -> Floats:
    return np.asarray(np.einsum("ij,ij->j", x, y))
