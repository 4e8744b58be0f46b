"""Attributes as graph signals: F = (1 − α) Z + α P F, for the random walk P with self loops."""

import numpy as np

from warmcut.core.base.adjacency import Adjacency
from warmcut.core.base.arrays import Flags, Floats, Signals
from warmcut.core.base.simd import aligned_zeros
from warmcut.core.spectral.chebyshev import Filter
from warmcut.core.spectral.laplacian import Laplacian

# The walk's mean length, α / (1 − α), about doubles from each to the next.
STRENGTHS = 0.3, 0.5, 0.65, 0.8, 0.9, 0.95
# Refining can undo too much smoothing, but cannot make up for too little.
_NEARLY = 0.98
_ERROR = 0.03
_FOLDS, _TRIAL_COLUMNS, _TRIAL_ROWS = 4, 16, 1 << 13


def walk(graph: Adjacency, loop: float) -> Laplacian:
    """I − P, with a self loop of this weight at each node."""
    inverse = 1 / (graph.degree + loop)
    return Laplacian(graph, graph.degree * inverse, inverse, np.sqrt(inverse * loop), 2.0)


def smooth(laplacian: Laplacian, signals: Signals, strength: float) -> Signals:
    if not strength:
        return signals.copy()
    return _filter(strength, _order(strength)).run(laplacian, signals, compact=True)


def choose_strength(
    laplacian: Laplacian, signals: Signals, given: Flags, rng: np.random.Generator
) -> float:
    """The largest α that predicts hidden rows nearly as well as the best does.

    Each α's filter is a sum of the same Chebyshev terms, so one recurrence tries them all.
    """
    nodes, order = rng.permutation(np.flatnonzero(given)), _order(STRENGTHS[-1])
    folds = np.array_split(nodes, _FOLDS)[: 1 + _TRIAL_ROWS * _FOLDS // (len(nodes) + 1) // 2 * 2]
    products = np.zeros((order + 2, order + 2))
    for hidden in folds:
        older, newer = (aligned_zeros(len(signals), _TRIAL_COLUMNS) for _ in range(2))
        newer[:], tried = signals[:, :_TRIAL_COLUMNS], hidden[:_TRIAL_ROWS]
        terms = [newer[tried], 0 * newer[tried]]
        newer[hidden] = 0
        for j in range(order):
            twice = 2.0 if j else 1.0
            laplacian.step(older, newer, newer, (twice, -twice, 0.0, -1.0))
            newer, older = older, newer
            terms.append(newer[tried])
        flat = np.array(terms, np.float64).reshape(len(terms), -1)
        products += flat @ flat.T

    def cosine(series: Floats) -> float:
        squares = products[0, 0] * (series @ products[1:, 1:] @ series)
        return float(products[0, 1:] @ series / np.sqrt(squares)) if squares > 0 else 0.0

    cosines = {each: cosine(_filter(each, order).coefficients) for each in STRENGTHS}
    enough = _NEARLY * max(0, *cosines.values())
    return max((each for each in STRENGTHS if cosines[each] > enough), default=0.0)


def _filter(strength: float, order: int) -> Filter:
    return Filter.through(lambda x: (1 - strength) / (1 - strength + strength * x), (0, 2), order)


def _order(strength: float) -> int:
    """The terms of the series fall by a constant factor."""
    return int(np.ceil(np.log(_ERROR) / np.log((1 - np.sqrt(1 - strength**2)) / strength)))
