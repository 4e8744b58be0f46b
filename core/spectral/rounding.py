"""From the rows of a spectral embedding to exactly k clusters."""

import warnings

import numpy as np

from warmcut.core.base.adjacency import Adjacency
from warmcut.core.base.arrays import Floats, Indices, Signals
from warmcut.core.base.extras import needs_extra
from warmcut.core.spectral.kmeans import kmeans, lloyd, nearest, sums_by_label, unit_rows

SDP_NODES = 300

_STEPS = 100
_MOST_RESTARTS = 10
_RESTART_WORK = 4 * 10**7  # in multiplications of one step, over all restarts
_MOST_MERGED = 4_000  # Ward's method holds the distance of every pair


def best_kmeans(points: Signals, seeds: Signals, k: int, rng: np.random.Generator) -> Indices:
    """The best of a run from `seeds`, and of as many runs of k-means++ as are cheap."""
    restarts = min(_RESTART_WORK // (points.size * max(k, 32)), _MOST_RESTARTS)
    runs = [lloyd(points, seeds, _STEPS)]
    runs += [kmeans(points, k, rng, steps=_STEPS, seeding_rounds=k) for _ in range(restarts)]
    fits = (nearest(points, centres) for centres in runs)
    labels, distance = min(fits, key=lambda fit: fit[1].sum())
    return fill_empty(labels, distance, k)


def projective_kmeans(points: Signals, directions: Signals) -> Indices:
    """k-means with lines through the origin as centres, so that only a row's direction counts."""
    labels = np.full(len(points), -1, np.int32)
    squares = np.square(points, dtype=np.float64).sum(axis=1)
    for _ in range(_STEPS):
        along = points @ unit_rows(directions).T
        previous, labels = labels, np.abs(along).argmax(axis=1).astype(np.int32)
        reach = np.take_along_axis(along, labels[:, None], axis=1)
        labels = fill_empty(labels, squares - reach[:, 0] ** 2, len(directions))
        if np.array_equal(labels, previous):
            break
        # One power step towards each cluster's first singular vector.
        directions = sums_by_label(points * reach, labels).astype(np.float32)
    return labels


def fiedler_sweep(graph: Adjacency, fiedler: Floats, mass: Floats) -> Indices:
    """Of the n − 1 cuts along the sorted vector, the one with the least Σ cut / mass."""
    order = np.argsort(fiedler, kind="stable").astype(np.int32)
    ordered = graph.subgraph(order)
    rows = np.repeat(np.arange(graph.n), ordered.end - ordered.start)
    # A node that crosses over starts to cut its later edges, and stops cutting its earlier ones.
    cut = np.bincount(rows, np.sign(ordered.neighbours - rows) * ordered.weights).cumsum()[:-1]
    left, right = mass[order].cumsum()[:-1], mass[order][::-1].cumsum()[-2::-1]
    labels = np.ones(graph.n, np.int32)
    # Rounding in the running sum must not pass for a cheap cut beside a very light node.
    noise = np.finfo(float).eps * graph.degree.sum()
    labels[order[: np.argmin((cut.clip(0) + noise) * (1 / left + 1 / right)) + 1]] = 0
    return labels


def sdp_denoise(points: Floats, k: int) -> Floats:
    """Z X, where Z solves Peng and Wei's relaxation of k-means on the rows of X:

        max ⟨X Xᵀ, Z⟩  over  Z ⪰ 0, Z ≥ 0, Z 1 = 1, tr Z = k.

    Where the relaxation is tight, this moves every point to the centre of its cluster.
    """
    with needs_extra("sdp"):
        import cvxpy

    z = cvxpy.Variable((len(points), len(points)), PSD=True)
    fit = cvxpy.sum(cvxpy.multiply(points @ points.T, z))
    constraints = [z >= 0, cvxpy.sum(z, axis=1) == 1, cvxpy.trace(z) == k]
    problem = cvxpy.Problem(cvxpy.Maximize(fit), constraints)
    with warnings.catch_warnings(action="ignore"):  # cvxpy would advise settings that users lack
        problem.solve(solver="SCS", eps=1e-4, max_iters=1000)
    if problem.status != cvxpy.OPTIMAL:
        warnings.warn("the SDP solver ran out of steps: its solution is rough", stacklevel=2)
    return np.asarray(z.value @ points)


def spread_rows(points: Signals) -> Signals:
    """One row for each column, each as far as can be from the span of the earlier ones.

    Rows of k eigenvectors lie near k orthogonal lines, so this takes one from every cluster.
    """
    from scipy.linalg import qr

    _, pivots = qr(points.T, mode="r", pivoting=True)
    return np.ascontiguousarray(points[pivots[: points.shape[1]]])


def ward_centres(points: Signals, k: int, rng: np.random.Generator) -> Signals:
    """Seeds from Ward's merging of a sample. Among many clusters, k-means++ tends to skip one."""
    from scipy.cluster.hierarchy import fcluster, linkage

    if 4 * k > _MOST_MERGED:
        return kmeans(points, k, rng, steps=0, seeding_rounds=k)
    sample = points[rng.permutation(len(points))[: np.clip(50 * k, 500, _MOST_MERGED)]]
    labels = fcluster(linkage(sample, "ward"), k, "maxclust") - 1
    return (sums_by_label(sample, labels) / np.bincount(labels)[:, None]).astype(np.float32)


def fill_empty(labels: Indices, misfit: Floats, k: int) -> Indices:
    """Give each empty cluster one of the nodes that fit worst, and never a cluster's last."""
    empty = np.flatnonzero(np.bincount(labels, minlength=k) == 0)
    if not len(empty):
        return labels
    order = np.argsort(misfit, kind="stable")
    _, best_of_each = np.unique(labels[order], return_index=True)
    filled = labels.copy()
    filled[np.delete(order, best_of_each)[-len(empty) :]] = empty
    return filled
