"""Compressive spectral clustering as published (Tremblay, Puy, Gribonval, Vandergheynst, 2016)."""

import math
from numbers import Integral
from typing import Literal

import numpy as np

from warmcut.core.base.adjacency import Adjacency
from warmcut.core.base.arrays import Indices
from warmcut.core.base.choices import ObjectiveName
from warmcut.core.base.components import forced_partition, within_range
from warmcut.core.base.errors import InputError
from warmcut.core.base.groups import renumber
from warmcut.core.spectral.eigencount import projector
from warmcut.core.spectral.interpolation import Roughness, check_work, interpolate_labels
from warmcut.core.spectral.kmeans import unit_rows
from warmcut.core.spectral.laplacian import Laplacian
from warmcut.core.spectral.rounding import best_kmeans, fill_empty, ward_centres

ORDER = 50
_LEAST_SAMPLE = 100  # 2k ln k is only 3 nodes for k = 2


def textbook(
    graph: Adjacency,
    k: int,
    objective: ObjectiveName,
    seed: int,
    sample: int | Literal["all"] | None = None,
) -> Indices:
    """Exactly k clusters of a graph in which every node has edges.

    k-means runs on `sample` nodes, 2k ln k by default. With "all", nothing is interpolated.
    """
    n, size = graph.n, _sample_size(sample, graph.n, k)
    if (labels := forced_partition(graph, k)) is not None:
        return labels
    if size < n:
        check_work(graph.entries // 2, k)
    rng = np.random.default_rng(seed)
    laplacian = Laplacian.of(within_range(graph), objective)

    low_pass = projector(laplacian, k, ORDER, seed)
    signals = rng.standard_normal((n, math.ceil(4 * math.log(max(size, _LEAST_SAMPLE)))))
    features = low_pass.apply(laplacian, signals).astype(np.float32)
    if objective == "normalized":
        features = unit_rows(features)
    known = np.sort(rng.choice(n, size, replace=False)).astype(np.int32)
    rows = features[known]
    known_labels = best_kmeans(rows, ward_centres(rows, k, rng), k, rng)
    if size == n:
        return renumber(known_labels)
    labels, score = interpolate_labels(Roughness.above(low_pass, laplacian), known, known_labels)
    return renumber(fill_empty(labels, -score, k))


def _sample_size(sample: object, n: int, k: int) -> int:
    if sample is None:
        return min(max(math.ceil(2 * k * math.log(k)), _LEAST_SAMPLE), n)
    if sample == "all":
        return n
    if not isinstance(sample, Integral) or int(sample) < k:
        raise InputError(f"sample must be 'all' or an integer of at least k={k}, not {sample!r}")
    return min(int(sample), n)
