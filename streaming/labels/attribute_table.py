"""The attributes of a live graph's nodes, as they were given."""

import numpy as np
from scipy import sparse

from warmcut.core.base.arrays import Flags, Indices, Offsets
from warmcut.core.base.errors import InputError
from warmcut.core.base.memory import require_memory
from warmcut.core.spectral.components import Matrix, NodeRows
from warmcut.streaming.graph.storage import grown


class AttributeTable:
    """Rows are only appended, and packed once half of them are out of use.

    The first rows decide the `width`, and whether all are kept sparse.
    """

    def __init__(self) -> None:
        self.row = np.zeros(0, np.int32)  # of each node, or -1
        self.values = np.zeros(0, np.float32)  # row after row
        self.columns = np.zeros(0, np.int64)  # of each value, if sparse
        self.offsets = np.zeros(1, np.int64)
        self.width, self.is_sparse = 0, False
        self.count, self.unused = 0, 0  # the nodes that have a row; and the values that none has

    @property
    def rows(self) -> NodeRows:
        count, used = len(self.offsets) - 1, self.offsets[-1]
        if not self.is_sparse:
            return NodeRows(self.values[:used].reshape(count, self.width), self.row)
        # SciPy's constructor would copy arrays that have room to grow.
        matrix = sparse.csr_array((count, self.width), dtype=np.float32)
        matrix.data, matrix.indices, matrix.indptr = self.values, self.columns, self.offsets
        return NodeRows(matrix, self.row)

    def check(self, matrix: Matrix, given: Flags) -> None:
        """Raises `InputError` or `TooLargeError` unless `set` can take these rows."""
        if not given.any():
            return
        if self.count and matrix.shape[1] != self.width:
            found = f"these attributes have {matrix.shape[1]:,} numbers a node"
            raise InputError(f"{found}, but those of the live graph have {self.width:,}")
        cells = matrix.nnz if sparse.issparse(matrix) and self._keeps_sparse(matrix) else None
        size = 12 * (int(np.prod(matrix.shape)) if cells is None else 2 * cells)
        require_memory(size + 32 * matrix.shape[1], f"attributes of the shape {matrix.shape}")

    def set(self, nodes: Indices, matrix: Matrix, given: Flags) -> None:
        """Of two rows for one node, as 1 and "1" may be, the later counts."""
        is_last = np.zeros(len(nodes), np.bool_)
        is_last[len(nodes) - 1 - np.unique(nodes[::-1], return_index=True)[1]] = True
        given, cleared = given & is_last, nodes[~given & is_last]
        if given.any():
            if not self.count:
                self.width, self.is_sparse = matrix.shape[1], self._keeps_sparse(matrix)
            first = len(self.offsets) - 1
            self._append(matrix if given.all() else matrix[np.flatnonzero(given)])
            self._point(nodes[given], first + np.arange(np.count_nonzero(given)))
        self.drop(cleared)

    def drop(self, nodes: Indices) -> None:
        self._point(nodes, -1)
        if 2 * self.unused > self.offsets[-1] or not self.count:
            held, packed = np.flatnonzero(self.row >= 0), AttributeTable()
            packed.width, packed.is_sparse = self.width, self.is_sparse
            packed._append(self.rows.matrix[self.row[held]])
            self.row[held], self.unused = np.arange(len(held)), 0
            self.values, self.columns, self.offsets = packed.values, packed.columns, packed.offsets

    def _keeps_sparse(self, matrix: Matrix) -> bool:
        if self.count:
            return self.is_sparse
        return bool(sparse.issparse(matrix) or np.mean(matrix[:1000] != 0) < 1 / 4)

    def _append(self, matrix: Matrix) -> None:
        """Until the offsets are in place, nothing has changed."""
        used, count = int(self.offsets[-1]), len(self.offsets)
        if self.is_sparse:
            matrix = sparse.csr_array(matrix, dtype=np.float32)
            values, ends = matrix.data, matrix.indptr[1:]
            self.columns = grown(self.columns, used + len(values))
            self.columns[used : used + len(values)] = matrix.indices
        else:
            values = (matrix.toarray() if sparse.issparse(matrix) else matrix).ravel()
            ends = self.width * np.arange(1, matrix.shape[0] + 1)
        self.values = grown(self.values, used + len(values))
        self.values[used : used + len(values)] = values
        offsets = grown(self.offsets, count + len(ends))
        offsets[count:] = used + ends.astype(np.int64)
        self.offsets = offsets

    def _point(self, nodes: Indices, rows: Offsets | int) -> None:
        old = self.row[nodes][self.row[nodes] >= 0]
        self.unused += int((self.offsets[old + 1] - self.offsets[old]).sum())
        self.row[nodes] = rows
        self.count += int(np.count_nonzero(self.row[nodes] >= 0)) - len(old)
