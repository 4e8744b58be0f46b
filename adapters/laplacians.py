"""Laplacians as SciPy matrices, in the order of `to_graph(graph, **reading).nodes`."""

from typing import Any

import numpy as np
from scipy.sparse import csr_array, diags_array

from warmcut.adapters.load import to_graph


def laplacian(graph: Any, **reading: Any) -> csr_array:
    """L = D − W.

    >>> laplacian([("a", "b", 2.0)]).toarray().tolist()
    [[2.0, -2.0], [-2.0, 2.0]]
    """
    adjacency = to_graph(graph, **reading).adjacency
    return csr_array(diags_array(adjacency.degree) - adjacency.to_scipy())


def normalized_laplacian(graph: Any, **reading: Any) -> csr_array:
    """I − D^(−1/2) W D^(−1/2), with a row of zeros for a node without edges."""
    adjacency = to_graph(graph, **reading).adjacency
    linked = adjacency.degree > 0
    scale = diags_array(linked / np.sqrt(np.where(linked, adjacency.degree, 1)))
    return csr_array(diags_array(linked.astype(float)) - scale @ adjacency.to_scipy() @ scale)
