"""Graphs of points. Row i of the points is node i."""

from numbers import Real
from typing import Any

import numpy as np
from numpy.typing import NDArray

from warmcut.adapters.graph import Graph
from warmcut.adapters.nodes import NodeIds
from warmcut.core.base.arrays import Floats
from warmcut.core.base.checks import check_integer, check_positive
from warmcut.core.base.errors import InputError
from warmcut.core.base.extras import needs_extra
from warmcut.core.base.memory import require_room
from warmcut.core.base.threads import over_blocks, thread_count

_TREE_DIMENSIONS = 15  # above this, a k-d tree visits nearly every point anyway
_COUNTED_POINTS = 1_000


def knn_graph(points: Any, n_neighbors: int = 10, *, metric: str = "euclidean") -> Graph:
    """Join each point to its nearest others: with weight 1 if both choose it, and otherwise ½.

    Sparse points, over 15 dimensions and other metrics need scikit-learn.

    >>> knn_graph([[0.0], [1.0], [3.0]], 1).to_arrow().to_pydict()
    {'source': [0, 1], 'target': [1, 2], 'weight': [1.0, 0.5]}
    """
    points = _checked(points)
    n = points.shape[0]
    check_integer("n_neighbors", n_neighbors, least=1, most=n - 1)
    require_room(n, n * n_neighbors)
    found = _nearest(points, n_neighbors + 1, metric)
    # Among equal points, one need not be its own nearest, or in its own list at all.
    other = found != np.arange(n)[:, None]
    other[other.all(axis=1), -1] = False
    source = np.repeat(np.arange(n), n_neighbors)
    return _graph(n, source, found[other], np.full(len(source), 0.5))


def gaussian_graph(points: Any, sigma: float, *, threshold: float = 0.01) -> Graph:
    """Join points at distance d with the weight exp(−d² / 2σ²), if that is at least `threshold`.

    >>> gaussian_graph([[0.0], [1.0], [9.0]], sigma=1)
    <Graph: 3 nodes, 1 edges, total weight 0.6065306597>
    """
    from scipy.spatial import KDTree

    check_positive("sigma", sigma)
    if not isinstance(threshold, Real) or not 0 <= threshold <= 1:
        raise InputError(f"threshold must be a number from 0 to 1, not {threshold!r}")
    points = _checked(points)
    if not isinstance(points, np.ndarray):
        raise InputError("gaussian_graph needs dense points; knn_graph takes sparse ones too")
    n, tree = len(points), KDTree(points)
    radius = sigma * np.sqrt(-2 * np.log(threshold)) if threshold else np.inf
    if n > _COUNTED_POINTS:
        sample = np.random.default_rng(0).choice(points, _COUNTED_POINTS // 10)
        within = tree.query_ball_point(sample, radius, return_length=True)
        require_room(n, int(within.mean() * n / 2))
    source, target = tree.query_pairs(radius, output_type="ndarray").T
    squares = sum(((axis[source] - axis[target]) / sigma) ** 2 for axis in points.T.copy())
    return _graph(n, source, target, np.exp(-squares / 2))


def _nearest(points: Any, count: int, metric: str) -> NDArray[np.intp]:
    dense = isinstance(points, np.ndarray)
    if dense and metric == "euclidean" and points.shape[1] <= _TREE_DIMENSIONS:
        from scipy.spatial import KDTree

        return np.asarray(KDTree(points).query(points, count, workers=thread_count())[1])
    with needs_extra("sklearn"):
        from sklearn.neighbors import NearestNeighbors
    from threadpoolctl import ThreadpoolController

    from warmcut.core.base.blas import one_blas_thread

    search = NearestNeighbors(n_neighbors=count, metric=metric).fit(points)
    openmp, n = ThreadpoolController().select(user_api="openmp"), points.shape[0]

    # On its own threads, scikit-learn would break ties by how many there are.
    def query(first: int, last: int) -> Any:
        with openmp.limit(limits=1):
            return search.kneighbors(points[first:last], return_distance=False)

    with one_blas_thread():
        return np.concatenate(over_blocks(query, n, n * min(n, 1 << 15) // 32))


def _graph(n: int, source: NDArray[Any], target: NDArray[Any], weights: Floats) -> Graph:
    ids = NodeIds(np.arange(n), in_order=True)
    return Graph.from_positions(ids, source.astype("i4"), target.astype("i4"), weights, "sum")


def _checked(points: Any) -> Any:
    from scipy import sparse

    try:
        points = sparse.csr_matrix(points) if sparse.issparse(points) else np.asarray(points)
        if points.dtype.kind == "c":
            raise TypeError("they are complex")
        points = points.astype(np.float64, copy=False)
    except (TypeError, ValueError) as error:
        raise InputError(f"points must be real numbers, in rows of one length: {error}") from None
    if points.ndim != 2 or 0 in points.shape:
        raise InputError(f"points need the shape (points, dimensions), not {points.shape}")
    with np.errstate(all="ignore"):
        squares = points.power(2) if sparse.issparse(points) else np.square(points)
        usable = np.isfinite(4 * np.asarray(squares.sum(axis=1)))
    if not usable.all():
        raise InputError(f"point {usable.argmin()} holds NaN, infinity or a number too large")
    return points
