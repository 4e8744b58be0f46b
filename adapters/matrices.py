"""SciPy sparse matrices and dense NumPy ones. The user's arrays are only ever read."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from warmcut.adapters.columns import RowError, checked_weights
from warmcut.adapters.graph import Graph
from warmcut.adapters.libraries import is_instance
from warmcut.adapters.nodes import NodeIds
from warmcut.adapters.options import GraphOptions
from warmcut.core.base.adjacency import Adjacency
from warmcut.core.base.arrays import Floats, Indices
from warmcut.core.base.assemble import pack_symmetric
from warmcut.core.base.errors import InputError, Option
from warmcut.core.base.memory import require_room

# Products such as X Xᵀ and D W D are symmetric only up to rounding, which may be float32's.
_ROUNDING = 1e-6


def from_matrix(matrix: Any, weighted: bool, meaning: GraphOptions) -> Graph:
    """Row i is node i. With two types, rows and columns are different nodes."""
    types, bipartite = meaning.types, meaning.has_two_types
    _check_matrix(matrix, bipartite)
    height, width = matrix.shape
    if types is None:
        ids = NodeIds(np.arange(height), in_order=True)
    else:
        ids = NodeIds.typed({types[0]: np.arange(height), types[1]: np.arange(width)})
    if not bipartite and (adjacency := _as_adjacency(matrix, weighted)):
        return Graph(adjacency, ids)
    rows, columns, weights = matrix_edges(matrix, weighted, bipartite)
    columns = columns + np.int32(height) if bipartite else columns
    return Graph.from_positions(ids, rows, columns, weights, meaning.repeats)


def is_square_frame(value: Any) -> bool:
    """A pandas frame with the same names on its rows and columns. Up to three, these are edges."""
    frame = is_instance(value, "pandas", "DataFrame")
    return frame and len(value) > 3 and value.index.is_unique and value.columns.equals(value.index)


def matrix_edges(
    matrix: Any, weighted: bool, bipartite: bool, first: int = 0
) -> tuple[Indices, Indices, Floats | None]:
    """A matrix as edge rows: one triangle if it is symmetric, and otherwise every entry.

    Errors number the rows and columns from `first`.
    """
    from scipy.sparse import csr_array

    _check_matrix(matrix, bipartite)
    rows, columns, values = _entries(matrix)
    if weighted:
        try:
            values = checked_weights(
                values, len(rows), lambda at: f"({rows[at] + first}, {columns[at] + first})"
            )
        except RowError as error:
            raise InputError(error.problem) from None
    else:
        values = (values != 0).astype(np.float64)
    summed = csr_array((values, (rows, columns)), shape=matrix.shape, copy=True)
    summed.eliminate_zeros()
    if not weighted:
        summed.data[:] = 1
    rows, columns, values = _expand(summed.indptr), summed.indices.astype(np.int32), summed.data
    if not bipartite and _is_symmetric(summed):
        upper = rows <= columns
        rows, columns, values = rows[upper], columns[upper], values[upper]
    return rows, columns, values if weighted else None


def _as_adjacency(matrix: Any, weighted: bool) -> Adjacency | None:
    """A copy of a compressed matrix that already is what `assemble` would make of it."""
    if isinstance(matrix, np.ndarray) or matrix.format not in ("csr", "csc"):
        return None
    _check_offsets(matrix, matrix.shape[0])
    indices, values = matrix.indices[: matrix.nnz], matrix.data[: matrix.nnz]
    if indices.dtype != np.int32:
        _check_indices(indices, matrix.shape[0])
    adjacency = pack_symmetric(matrix.indptr, indices, values)
    if adjacency is None or weighted:
        return adjacency
    return pack_symmetric(matrix.indptr, indices, np.ones(len(indices)))


def _check_matrix(matrix: Any, bipartite: bool) -> None:
    if len(matrix.shape) != 2:
        raise InputError(f"a matrix has two dimensions, and this one has shape {matrix.shape}")
    if matrix.dtype.kind not in "biuf":
        raise InputError(f"a matrix of weights must hold real numbers, not {matrix.dtype}")
    height, width = matrix.shape
    if height != width and not bipartite:
        hint = "; pass edge rows as a table or a list of tuples" if width in (2, 3) else ""
        raise InputError(
            f"the matrix is {height} × {width}, not square. If its rows and columns are "
            "different nodes, pass ",
            Option("bipartite", True),
            hint,
        )
    stored = np.count_nonzero(matrix) if isinstance(matrix, np.ndarray) else matrix.nnz
    require_room(height + width * bipartite, int(stored) // (1 if bipartite else 2))


def _entries(matrix: Any) -> tuple[Indices, Indices, NDArray[Any]]:
    """The stored entries. SciPy trusts its index arrays, so they are checked first."""
    rows: NDArray[Any]
    columns: NDArray[Any]
    if isinstance(matrix, np.ndarray):
        dense = np.asarray(np.ma.filled(matrix, 0))
        rows, columns = np.nonzero(dense)
        values = dense[rows, columns]
    elif matrix.format in ("csr", "csc"):
        _check_offsets(matrix, matrix.shape[matrix.format == "csc"])
        stored = matrix.indptr[-1]
        ends = _expand(matrix.indptr), matrix.indices[:stored]
        rows, columns = ends if matrix.format == "csr" else ends[::-1]
        values = matrix.data[:stored]
    else:
        if matrix.format == "bsr":
            _check_offsets(matrix, matrix.shape[0] // matrix.blocksize[0])
        listed = matrix.tocoo(copy=False)
        rows, columns, values = listed.row, listed.col, listed.data
    for indices, size in zip((rows, columns), matrix.shape, strict=True):
        if len(indices) != len(values):
            raise InputError("the sparse matrix is damaged: its arrays differ in length")
        _check_indices(indices, size)
    values = values.view(np.uint8) if values.dtype == np.bool_ else values
    return rows.astype(np.int32, copy=False), columns.astype(np.int32, copy=False), values


def _check_indices(indices: NDArray[Any], size: int) -> None:
    if len(indices) and not 0 <= indices.min() <= indices.max() < size:
        raise InputError("the sparse matrix is damaged: it has an index outside its shape")


def _check_offsets(matrix: Any, count: int) -> None:
    offsets, stored = matrix.indptr, min(len(matrix.indices), len(matrix.data))
    whole = len(offsets) == count + 1 and offsets[0] == 0 and offsets[-1] <= stored
    if not whole or (offsets[1:] < offsets[:-1]).any():
        raise InputError("the sparse matrix is damaged: its indptr does not fit its indices")


def _expand(offsets: NDArray[Any]) -> Indices:
    return np.repeat(np.arange(len(offsets) - 1, dtype=np.int32), np.diff(offsets))


def _is_symmetric(matrix: Any) -> bool:
    if not np.array_equal(
        np.diff(matrix.indptr), np.bincount(matrix.indices, None, matrix.shape[0])
    ):
        return False
    mirror = matrix.T.tocsr()
    return np.array_equal(matrix.indices, mirror.indices) and (
        np.array_equal(matrix.data, mirror.data)
        or np.allclose(matrix.data, mirror.data, rtol=_ROUNDING, atol=0)
    )
