"""Weights in a unit of their own, so that scaling them all changes no label.

Ties between moves are common, and the last bit of a sum decides them. So the weights are
divided by the lightest and rounded to 24 bits, which drops the bits that scaling disturbs.
"""

import numpy as np

from warmcut.core.base.adjacency import Adjacency
from warmcut.core.base.arrays import Floats
from warmcut.core.base.compiled import inlined, kernel
from warmcut.core.base.threads import over_blocks

# Lighter weights than this share of the heaviest count as that much, so that none underflows.
_LIGHTEST = 1e-100


Survey = list[tuple[float, float, bool]]
"""For each run of rows: its lightest and heaviest weights, and whether all are rounded."""


def survey_weights(graph: Adjacency) -> Survey:
    return over_blocks(_survey, graph.n, len(graph.neighbours) // 4, graph)


def in_own_units(graph: Adjacency, survey: Survey | None = None) -> Adjacency:
    """The graph with such weights. Counts of edges already are, and need no copy.

    Rows that are part of a larger graph take the `survey` of all of it.
    """
    n, work = graph.n, len(graph.neighbours) // 4
    lows, highs, rounded = zip(*survey or survey_weights(graph), strict=True)
    unit = max(min(lows), max(highs) * _LIGHTEST)
    if unit == 1 and all(rounded):
        return graph
    scaled = graph._replace(weights=np.empty(len(graph.weights)), degree=np.empty(n))
    over_blocks(_rescale, n, work, graph.weights, unit, scaled)
    return scaled


@inlined
def round_weight(value: float) -> float:
    """Veltkamp's split, which keeps the first 24 bits of the 53."""
    spread = value * (2.0**29 + 1)
    return spread - (spread - value)


@kernel
def _survey(first: int, last: int, graph: Adjacency) -> tuple[float, float, bool]:
    # Positive numbers are in the order of their bits, which can be compared many at a time.
    bits, node = graph.weights.view(np.int64), first
    low, high, seen = np.float64(np.inf).view(np.int64), np.int64(0), np.int64(0)
    while node < last:
        begin, node = graph.start[node], node + 1
        while node < last and graph.start[node] == graph.end[node - 1]:
            node += 1
        for edge in range(np.uint64(begin), np.uint64(graph.end[node - 1])):
            low, high, seen = min(low, bits[edge]), max(high, bits[edge]), seen | bits[edge]
    return np.int64(low).view(np.float64), np.int64(high).view(np.float64), bool(seen % 2**29 == 0)


@kernel
def _rescale(first: int, last: int, weights: Floats, unit: float, scaled: Adjacency) -> None:
    for node in range(first, last):
        degree = 0.0
        for edge in range(np.uint64(scaled.start[node]), np.uint64(scaled.end[node])):
            scaled.weights[edge] = round_weight(max(weights[edge] / unit, 1.0))
            degree += scaled.weights[edge]
        scaled.degree[node] = degree
