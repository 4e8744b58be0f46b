"""The smallest eigenpairs of a Laplacian, from whichever of SciPy's solvers suits the graph.

Each component gives one known eigenvector of eigenvalue 0, so the solvers see only the rest.
"""

import warnings
from collections.abc import Callable
from contextlib import suppress
from typing import NamedTuple

import numpy as np
from scipy import linalg, sparse
from scipy.sparse.csgraph import breadth_first_order, reverse_cuthill_mckee
from scipy.sparse.linalg import ArpackError, LinearOperator, SuperLU, eigsh, lobpcg, splu

from warmcut.core.base.adjacency import Adjacency
from warmcut.core.base.arrays import Floats
from warmcut.core.base.blas import one_blas_thread
from warmcut.core.base.choices import ObjectiveName
from warmcut.core.base.components import components
from warmcut.core.base.errors import TooLargeError
from warmcut.core.base.progress import report

DENSE_NODES = 5_000  # up to here, any number of eigenvectors
_MOST_WORK = 2 * 10**9  # above that, the limit on n k²
_ALWAYS_DENSE = 300

# The solvers see a spectrum inside [0, 1], so these are shares of its width.
_TOLERANCE = 1e-9
_SHIFT = 1e-11
_RESTARTS = 40
_LOBPCG_STEPS = 500

Operator = Callable[[Floats], Floats]


class Eigenpairs(NamedTuple):
    values: Floats  # ascending
    vectors: Floats  # orthonormal columns
    error: float  # bounds each value's distance from the true one; NaN from an iterative solver
    converged: bool = True

    def warn_if_rough(self) -> None:
        if not self.converged:
            warnings.warn("the eigensolver ran out of steps: its vectors are rough", stacklevel=3)


def lowest_eigenpairs(
    graph: Adjacency, k: int, objective: ObjectiveName, seed: int = 0
) -> Eigenpairs:
    """The first k eigenpairs of D − W ("ratio") or of I − D^-½ W D^-½ ("normalized")."""
    n = graph.n
    if n > DENSE_NODES and n * k * k > _MOST_WORK:
        raise TooLargeError(
            f"{k:,} eigenvectors of {n:,} nodes are over the limit: above {DENSE_NODES:,} nodes, "
            f"nodes × k² may be at most {_MOST_WORK:,}"
        )
    matrix, null, width = _unit_laplacian(graph, objective)
    count = k - null.shape[1]
    if count <= 0:
        return Eigenpairs(np.zeros(k), null[:, :k].toarray(), 0.0)
    report("finding eigenvectors", 0.0)
    with one_blas_thread():
        if n <= _ALWAYS_DENSE or n <= min(12 * k, DENSE_NODES):
            found = _dense(matrix, null, count)
        else:
            found = _iterative(matrix, null, count, np.random.default_rng(seed))
    values = np.concatenate([np.zeros(k - count), found.values.clip(0) * width])
    vectors = np.hstack([null.toarray(), found.vectors])
    return Eigenpairs(values, vectors, found.error * width, found.converged)


def _unit_laplacian(
    graph: Adjacency, objective: ObjectiveName
) -> tuple[sparse.csr_array, sparse.csc_array, float]:
    """The Laplacian over its spectrum's width, a basis of its null space, and that width."""
    matrix, linked = graph.to_scipy(), graph.degree > 0
    if objective == "ratio":
        largest = float(graph.degree.max()) or 1.0
        matrix.data /= largest
        diagonal, mass, width = graph.degree / largest, np.ones(graph.n), 2 * largest
    else:
        diagonal, mass, width = linked.astype(float), np.where(linked, graph.degree, 1), 2.0
        root = np.sqrt(mass)
        matrix.data /= np.repeat(root, np.diff(matrix.indptr)) * root[matrix.indices]
    labels = components(graph)
    entries = np.sqrt(mass / np.bincount(labels, mass)[labels])
    null = sparse.csc_array((entries, (np.arange(graph.n), labels)))
    return sparse.csr_array((sparse.diags_array(diagonal) - matrix) / 2), null, width


def _dense(matrix: sparse.csr_array, null: sparse.csc_array, count: int) -> Eigenpairs:
    lifted = matrix.toarray() + 2 * (null @ null.T.toarray())  # the null space moves to 2
    n = len(lifted)
    found = None
    if 4 * count < n:
        # LAPACK's subset drivers can fail, or return too few, inside a repeated eigenvalue.
        with suppress(linalg.LinAlgError):
            found = linalg.eigh(lifted, subset_by_index=(0, count - 1))
    if found is None or len(found[0]) < count:
        found = linalg.eigh(lifted, driver="evd", overwrite_a=True)
    return Eigenpairs(found[0][:count], found[1][:, :count], 8 * n * float(np.finfo(float).eps))


def _iterative(
    matrix: sparse.csr_array, null: sparse.csc_array, count: int, rng: np.random.Generator
) -> Eigenpairs:
    """Lanczos stalls on thin graphs, such as meshes, and those are the ones that factorise."""
    n, back = matrix.shape[0], null.T.tocsr()

    def deflate(x: Floats) -> Floats:
        return np.asarray(x - null @ (back @ x))

    def plain() -> Floats:
        return _lanczos(lambda x: x - matrix @ x, deflate, n, count, rng)

    def inverted() -> Floats:
        return _lanczos(_factorise(matrix).solve, deflate, n, count, rng)

    width, work = _envelope(matrix)
    # Nodes of degree 1 and 2 are eliminated without fill, so a near-tree is thin too.
    cycles = (matrix.nnz - n) // 2 - n + null.shape[1]
    thin = cycles < 2_000 or (width < 3 * n**0.5 and work < 2e12)
    if not thin and width < 8 * n**0.5 and work < 1e14:
        thin = _is_flat(matrix, int(null.indices[0]))
    has_hubs = matrix.diagonal().max() > 20 * np.median(matrix.diagonal())
    for attempt, suits in (plain, not (thin or has_hubs)), (inverted, thin or work < 1e10):
        if suits:
            with suppress(ArpackError):
                return _rayleigh_ritz(matrix, attempt())
    return _preconditioned(matrix, deflate, count, rng)


def _envelope(matrix: sparse.csr_array) -> tuple[float, float]:
    """The mean row width in a banded order, and a bound on the work of factorising."""
    n = matrix.shape[0]
    place = np.empty(n, np.int32)
    place[reverse_cuthill_mckee(matrix, symmetric_mode=True)] = np.arange(n)
    filled = np.diff(matrix.indptr) > 0
    widths = place[filled] - np.minimum.reduceat(place[matrix.indices], matrix.indptr[:-1][filled])
    return float(widths.mean()), float(np.square(widths, dtype=float).sum())


def _is_flat(matrix: sparse.csr_array, node: int) -> bool:
    """Whether a patch around the node fills as little as a surface does, unlike a solid."""
    patch = breadth_first_order(matrix, node, return_predecessors=False)[:4_000]
    block = matrix[patch][:, patch]
    return bool(_factorise(block).nnz < 5 * block.nnz)


def _factorise(matrix: sparse.csr_array) -> SuperLU:
    shifted = (matrix + _SHIFT * sparse.eye_array(matrix.shape[0])).tocsc()
    # Minimum degree fills least, but takes quadratic time around a hub.
    ordering = "COLAMD" if np.diff(matrix.indptr).max() > 5_000 else "MMD_AT_PLUS_A"
    return splu(shifted, ordering, diag_pivot_thresh=0, options={"SymmetricMode": True})


def _lanczos(
    operator: Operator, deflate: Operator, n: int, count: int, rng: np.random.Generator
) -> Floats:
    """The top eigenvectors of a positive semidefinite operator, by ARPACK.

    One run can skip copies of a repeated eigenvalue. So a short run then searches what is left,
    until that holds nothing above the least value kept.
    """
    values, vectors = np.empty(0), np.empty((n, 0))

    def project(x: Floats) -> Floats:
        return deflate(x - vectors @ (vectors.T @ x))

    def top(wanted: int, tolerance: float) -> tuple[Floats, Floats]:
        rest = LinearOperator((n, n), lambda x: project(operator(project(x))), dtype=float)
        start, basis = project(rng.standard_normal(n)), max(2 * wanted + 1, 30)
        found: tuple[Floats, Floats] = eigsh(
            rest, wanted, which="LA", v0=start, ncv=basis, maxiter=_RESTARTS, tol=tolerance, rng=rng
        )
        return found

    for _ in range(count):
        more_values, more_vectors = top(count, _TOLERANCE)
        values, vectors = np.append(values, more_values), np.hstack([vectors, more_vectors])
        best = np.argsort(-values, kind="stable")[:count]
        values, vectors = values[best], np.asfortranarray(vectors[:, best])
        # To tell a skipped copy from its neighbours, the search must resolve the wanted end.
        resolution = 1e-2 * np.clip(abs(1 - values[-1]), _TOLERANCE, 1)
        if count == 1 or top(1, resolution)[0][0] <= values[-1] * (1 + 1e-6):
            break
    return vectors


def _preconditioned(
    matrix: sparse.csr_array, deflate: Operator, count: int, rng: np.random.Generator
) -> Eigenpairs:
    """LOBPCG, scaled by the diagonal: hubs stretch the spectrum of D − W, and this undoes that."""
    diagonal = matrix.diagonal()[:, None] + _SHIFT
    start = deflate(rng.standard_normal((len(diagonal), count)))
    enough = 1e-6 * float(np.median(diagonal))
    with warnings.catch_warnings(action="ignore"):  # convergence is judged below
        values, vectors = lobpcg(
            lambda x: matrix @ x + (x - deflate(x)),
            start,
            M=lambda x: deflate(x / diagonal),
            tol=enough,
            maxiter=_LOBPCG_STEPS,
            largest=False,
        )
    residual = np.linalg.norm(matrix @ vectors - vectors * values, axis=0).max()
    return _rayleigh_ritz(matrix, deflate(vectors))._replace(converged=residual < 1e3 * enough)


def _rayleigh_ritz(matrix: sparse.csr_array, basis: Floats) -> Eigenpairs:
    values, rotation = linalg.eigh(basis.T @ (matrix @ basis), basis.T @ basis)
    return Eigenpairs(values, basis @ rotation, np.nan)
