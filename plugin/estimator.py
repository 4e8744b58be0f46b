"""A scikit-learn estimator that can stand in for `sklearn.cluster.SpectralClustering`."""

from collections.abc import Callable
from contextlib import suppress
from functools import partial
from numbers import Integral
from typing import Any, Literal, Self

import numpy as np
from scipy.sparse import csr_array, vstack

from warmcut.adapters.points import knn_graph
from warmcut.adapters.results.clustering import Clustering
from warmcut.api import cluster
from warmcut.core.base.arrays import Floats
from warmcut.core.base.checks import checked_seed
from warmcut.core.base.choices import MethodName, ObjectiveName
from warmcut.core.base.errors import InputError, TooLargeError
from warmcut.core.base.extras import needs_extra
from warmcut.core.base.memory import require_memory

with needs_extra("sklearn"):
    from sklearn.base import BaseEstimator, ClusterMixin
    from sklearn.metrics.pairwise import kernel_metrics, pairwise_kernels
    from sklearn.neighbors import NearestNeighbors
    from sklearn.utils import check_random_state
    from sklearn.utils.validation import validate_data

_PRECOMPUTED = "precomputed", "precomputed_nearest_neighbors"
_KEPT = 100  # entries in a row of a dense matrix of affinities
_CLEAR = 0.2  # a cluster of higher conductance may be shaped by the noise of thinning


class SpectralClustering(ClusterMixin, BaseEstimator):  # type: ignore[misc]
    """Cluster points, or the nodes of a precomputed affinity matrix, with `warmcut.cluster`.

    Args:
        n_clusters: The number of clusters, or None to have it chosen.
        affinity: "nearest_neighbors", "precomputed", "precomputed_nearest_neighbors", a kernel's
            name or a function of two points.
        n_neighbors, gamma, degree, coef0, kernel_params, n_jobs: As in scikit-learn.
        method, objective: As in `warmcut.cluster`. "auto" is "compressive", but thins a large
            dense matrix first. If that shows no clear clusters, "exact" runs on all of it.
        random_state: An integer is the seed; None draws one, as in scikit-learn.
        eigen_solver, eigen_tol, n_components, n_init, assign_labels, verbose: These tune
            scikit-learn's own solver. They are accepted and have no effect.

    Attributes:
        labels_: Each point's cluster, or -1 if it has no affinity to any other.
        affinity_matrix_: The affinities of the points.
        clustering_: The full `Clustering`.
    """

    def __init__(
        self,
        n_clusters: int | None = 8,
        *,
        affinity: str | Callable[..., float] = "rbf",
        n_neighbors: int = 10,
        gamma: float = 1.0,
        degree: float = 3,
        coef0: float = 1,
        kernel_params: dict[str, Any] | None = None,
        n_jobs: int | None = None,
        method: MethodName | Literal["auto"] = "auto",
        objective: ObjectiveName = "normalized",
        random_state: Any = None,
        eigen_solver: str | None = None,
        eigen_tol: float | str = "auto",
        n_components: int | None = None,
        n_init: int = 10,
        assign_labels: str = "kmeans",
        verbose: bool = False,
    ) -> None:
        self.n_clusters = n_clusters
        self.affinity = affinity
        self.n_neighbors = n_neighbors
        self.gamma = gamma
        self.degree = degree
        self.coef0 = coef0
        self.kernel_params = kernel_params
        self.n_jobs = n_jobs
        self.method = method
        self.objective = objective
        self.random_state = random_state
        self.eigen_solver = eigen_solver
        self.eigen_tol = eigen_tol
        self.n_components = n_components
        self.n_init = n_init
        self.assign_labels = assign_labels
        self.verbose = verbose

    def fit(self, X: Any, y: object = None) -> Self:
        """Cluster the rows of `X`, and return the estimator.

        Raises `ValueError` for bad points or parameters, and `TooLargeError` if the affinities
        would not fit in memory.
        """
        X = validate_data(
            self, X, accept_sparse=["csr", "csc", "coo"], dtype=np.float64, ensure_min_samples=2
        )
        self.affinity_matrix_ = self._affinities(X)
        self.clustering_ = self._cluster(self.affinity_matrix_, self._seed())
        self.labels_ = self.clustering_.labels
        return self

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        tags.input_tags.pairwise = tags.input_tags.positive_only = self.affinity in _PRECOMPUTED
        return tags

    def _cluster(self, matrix: Any, seed: int) -> Clustering:
        run = partial(cluster, k=self.n_clusters, objective=self.objective, seed=seed)
        if self.method != "auto":
            return run(matrix, method=self.method)
        if isinstance(matrix, np.ndarray) and _is_worth_thinning(matrix):
            result = run(_thinned(matrix, np.random.default_rng(seed)))
            if result.totals.conductance().max(initial=0) <= _CLEAR:
                return result
            if self.n_clusters is not None:
                with suppress(TooLargeError):
                    return run(matrix, method="exact")
        return run(matrix)

    def _affinities(self, X: Any) -> Any:
        if self.affinity == "precomputed":
            return X
        if self.affinity == "nearest_neighbors":
            # scikit-learn counts a point among its own neighbours.
            if not isinstance(self.n_neighbors, Integral) or not 1 < self.n_neighbors <= X.shape[0]:
                raise InputError(
                    f"n_neighbors counts the point itself, so it must be an integer from 2 to "
                    f"{X.shape[0]:,}, not {self.n_neighbors!r}"
                )
            return knn_graph(X, self.n_neighbors - 1).to_scipy()
        if self.affinity == "precomputed_nearest_neighbors":
            search = NearestNeighbors(n_neighbors=self.n_neighbors, metric="precomputed")
            chosen = search.fit(X).kneighbors_graph(X)
            return (chosen + chosen.T) / 2
        return self._kernel(X)

    def _kernel(self, X: Any) -> Any:
        options = dict(self.kernel_params or {})
        if not callable(self.affinity):
            if self.affinity not in kernel_metrics():
                known = ", ".join(["nearest_neighbors", *_PRECOMPUTED, *kernel_metrics()])
                raise InputError(f"affinity must be one of {known}, not {self.affinity!r}")
            options |= {"gamma": self.gamma, "degree": self.degree, "coef0": self.coef0}
        require_memory(16 * X.shape[0] ** 2, f"the affinities of {X.shape[0]:,} points")
        return pairwise_kernels(
            X, metric=self.affinity, filter_params=True, n_jobs=self.n_jobs, **options
        )

    def _seed(self) -> int:
        if isinstance(self.random_state, Integral):
            return checked_seed(self.random_state)
        return int(check_random_state(self.random_state).randint(2**31 - 1))


def _is_worth_thinning(matrix: Floats) -> bool:
    """A matrix that is not valid goes on as it is, to be refused for the right reason."""
    return len(matrix) == matrix.shape[1] > 4 * _KEPT and bool(matrix.min() >= 0)


def _thinned(matrix: Floats, rng: np.random.Generator) -> csr_array:
    """About `_KEPT` entries of each row, in a graph whose expected weights are (A + Aᵀ) / 2.

    An entry below its row's share s = (the row's sum) / `_KEPT` is kept with probability
    entry / s, and then weighs s. Every cut stays about the same, and n² edges become O(n).
    """
    blocks = []
    for first in range(0, len(matrix), _KEPT):
        rows = matrix[first : first + _KEPT].copy()
        np.fill_diagonal(rows[:, first:], 0)
        share = rows.sum(axis=1) / _KEPT
        row, column = np.nonzero(rows > share[:, None] * rng.random(rows.shape, np.float32))
        weights = np.maximum(rows[row, column], share[row])
        blocks.append(csr_array((weights, (row, column)), rows.shape))
    kept = vstack(blocks)
    return csr_array((kept + kept.T) / 2)
