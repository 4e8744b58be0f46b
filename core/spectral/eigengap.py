"""The gap after the k-th eigenvalue, on a quotient that is small enough for a dense solver."""

import numpy as np

from warmcut.core.base.adjacency import Adjacency
from warmcut.core.base.arrays import Floats
from warmcut.core.base.blas import one_blas_thread
from warmcut.core.base.groups import components_within

# The solver takes about half a second here, and eight times that for twice as many.
MOST_NODES = 2000


def eigengap(graph: Adjacency, mass: Floats, k: int, tie: float, floor: float) -> float:
    """λₖ₊₁ / λₖ of M^-½ (D − W) M^-½, with λₖ at least `floor`; or 1 if it cannot be had.

    Each component but the heaviest counts as tied to the rest by the weight `tie`, which makes
    its eigenvalue `tie` over its mass, and not 0.
    """
    linked = np.flatnonzero(graph.degree).astype(np.int32)
    if graph.n <= k or len(linked) > MOST_NODES:
        return 1.0
    inner = graph.subgraph(linked)
    laplacian = np.diag(inner.degree)
    rows = np.repeat(np.arange(inner.n), inner.end - inner.start)
    laplacian[rows, inner.neighbours] = -inner.weights
    scale = mass[linked] ** -0.5
    with one_blas_thread():
        values = np.linalg.eigvalsh(scale[:, None] * laplacian * scale)

    masses = np.sort(np.bincount(components_within(graph, np.zeros(graph.n, np.int32)), mass))
    zeros = len(masses) - (graph.n - len(linked))
    values = np.sort(np.concatenate([[0], tie / masses[:-1], values[zeros:]]))
    return float(values[k] / max(values[k - 1], floor))
