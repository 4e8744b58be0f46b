"""k-means, and the search for the nearest centre."""

from typing import Any

import numpy as np

from warmcut.core.base.arrays import Floats, Indices, Signals
from warmcut.core.base.compiled import inlined, kernel
from warmcut.core.base.simd import Lanes, add_scaled, fill, lanes, largest, load, where_greater
from warmcut.core.base.threads import over_blocks

# Centres are scored this many at a time: enough sums in flight to keep the multipliers busy.
_GROUP = 32


def kmeans(
    points: Signals, count: int, rng: np.random.Generator, *, steps: int, seeding_rounds: int
) -> Signals:
    """At most `count` centres, after up to `steps` of Lloyd's iteration.

    Seeds are drawn by their squared distance from the earlier ones, in `seeding_rounds`
    batches. One round for each centre makes that k-means++.
    """
    centres = points[rng.integers(len(points), size=1)]
    _, distance = nearest(points, centres)
    for rounds_left in range(min(seeding_rounds, count - 1), 0, -1):
        drawn = points[draw(distance, -((len(centres) - count) // rounds_left), rng)]
        if not len(drawn):
            break
        centres = np.concatenate([centres, drawn])
        distance = np.minimum(distance, nearest(points, drawn)[1])
    return lloyd(points, centres, steps)


def lloyd(points: Signals, centres: Signals, steps: int) -> Signals:
    """Move each centre to the mean of its points, until none changes. Empty ones are dropped."""
    previous = None
    for _ in range(steps):
        labels, _ = nearest(points, centres)
        if previous is not None and np.array_equal(labels, previous):
            break
        sizes = np.bincount(labels)
        centres = (sums_by_label(points, labels)[sizes > 0] / sizes[sizes > 0, None]).astype("f4")
        previous = labels
    return centres


def draw(weights: Floats, count: int, rng: np.random.Generator) -> Indices:
    """Up to `count` distinct indices, each with a chance in proportion to its weight."""
    total = np.cumsum(weights)
    if total[-1] <= 0:
        return np.empty(0, np.int32)
    marks = (np.arange(count) + rng.random(count)) / count * total[-1]
    drawn = np.searchsorted(total, marks, side="right").clip(max=len(total) - 1)
    return np.asarray(drawn[np.diff(drawn, prepend=-1) > 0], np.int32)


def nearest(points: Signals, centres: Signals) -> tuple[Indices, Floats]:
    """For each of the C-contiguous `points`, its nearest centre and their squared distance."""
    (count, width), n = centres.shape, len(points)
    # The nearest centre has the largest x·c − |c|²/2. Padding scores −∞.
    table = np.zeros((-(-count // _GROUP) * _GROUP, width + 2), np.float32)
    table[:count, :width] = centres
    table[:count, width] = -0.5 * np.square(centres).sum(axis=1)
    table[count:, width] = -np.inf
    table[:, width + 1] = np.arange(len(table))
    groups = np.ascontiguousarray(table.reshape(-1, _GROUP, width + 2).transpose(0, 2, 1))
    labels, scores = np.empty(n, np.int32), np.empty(n)
    over_blocks(_nearest, n, n * table.size // 64, points, groups, labels, scores, lanes(_GROUP))
    return labels, (np.einsum("ij,ij->i", points, points) - 2 * scores).clip(0)


def sums_by_label(points: Signals, labels: Indices) -> Floats:
    sums = np.zeros((labels.max() + 1, points.shape[1]))
    _add_rows(points, labels, sums)
    return sums


def unit_rows(points: Signals) -> Signals:
    """A copy of the points with each row scaled to length 1. Zero rows stay zero."""
    out = np.empty(points.shape, np.float32)
    over_blocks(_unit_rows, len(points), points.size // 4, points, out)
    return out


@kernel
def _nearest(
    first: int,
    last: int,
    points: Signals,
    groups: Signals,
    labels: Indices,
    scores: Floats,
    like: Lanes,
) -> None:
    width = points.shape[1]
    # Two points at a time, so that each centre that is loaded is used twice.
    for one in range(np.uint64(first), np.uint64(last), np.uint64(2)):
        two = one + np.uint64(one + 1 < last)
        best_one = best_two = fill(-np.inf, like)
        index_one = index_two = fill(0.0, like)
        for group in range(len(groups)):
            at = group * (width + 2) * _GROUP
            score_one = score_two = load(groups, at + width * _GROUP, like)
            for column in range(np.uint64(width)):
                centres = load(groups, at + np.int64(column) * _GROUP, like)
                score_one = add_scaled(score_one, points[one, column], centres)
                score_two = add_scaled(score_two, points[two, column], centres)
            index = load(groups, at + (width + 1) * _GROUP, like)
            index_one = where_greater(score_one, best_one, index, index_one)
            index_two = where_greater(score_two, best_two, index, index_two)
            best_one = where_greater(score_one, best_one, score_one, best_one)
            best_two = where_greater(score_two, best_two, score_two, best_two)
        labels[one], scores[one] = _winner(best_one, index_one, like)
        labels[two], scores[two] = _winner(best_two, index_two, like)


@inlined
def _winner(best: Any, index: Any, like: Lanes) -> tuple[int, float]:
    top = largest(best)
    return largest(where_greater(fill(top, like), best, fill(0.0, like), index)), top


@kernel
def _add_rows(points: Signals, labels: Indices, sums: Floats) -> None:
    for point, label in enumerate(labels):
        for column in range(points.shape[1]):
            sums[label, column] += points[point, column]


@kernel
def _unit_rows(first: int, last: int, points: Signals, out: Signals) -> None:
    for point in range(np.uint64(first), np.uint64(last)):
        square = 0.0
        for column in range(points.shape[1]):
            square += np.float64(points[point, column]) ** 2
        factor = 1 / np.sqrt(square) if square > 0 else 0.0
        for column in range(points.shape[1]):
            out[point, column] = points[point, column] * factor
