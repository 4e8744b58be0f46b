"""A narrow sketch of the nodes' attributes: their scaled rows along a few principal components."""

from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from scipy import sparse

from warmcut.core.base.arrays import Flags, Floats, Indices, Offsets, Signals
from warmcut.core.base.memory import require_memory
from warmcut.core.base.simd import aligned_zeros
from warmcut.core.base.threads import over_blocks

Matrix: TypeAlias = Any
"""A NumPy array of two dimensions, or a CSR array."""

LARGEST = 1e30  # of an attribute, so that it fits in float32
# This many components are found. The edges then choose the directions that are kept.
COMPONENTS, WIDTH = 128, 32
_SAMPLED_ROWS, _SAMPLED_CELLS, _FENCED_BY = 1 << 16, 1 << 21, 1 << 10
_POWER_STEPS = 4
# Columns whose ranges differ by more than this factor have units of their own.
_ONE_UNIT = 10
# Up to about this many dimensions, a row's length says as much as its direction.
_FEW = 16
_WHITE = 1.1
_CHUNK = 1 << 18


class NodeRows(NamedTuple):
    """Node i has the attributes `matrix[row[i]]`, or none if that is -1."""

    matrix: Matrix
    row: Indices

    @property
    def given(self) -> Flags:
        return self.row >= 0

    def of(self, nodes: Any) -> "NodeRows":
        return NodeRows(self.matrix, self.row[nodes])


@dataclass(eq=False)
class Projection:
    """z = (x − `centre`) B − `offset`, at a length of nearly 1. Use it under `one_blas_thread`.

    Attributes that are mostly zeros are taken for counts, and have no `centre`. Their x is TF-IDF:
    the square roots of their `columns`, times `weights`, at length 1.
    """

    columns: Offsets = field(default_factory=lambda: np.zeros(0, np.int64))
    centre: Floats = field(default_factory=lambda: np.zeros(0))
    weights: Floats = field(default_factory=lambda: np.zeros(0))
    basis: Signals = field(default_factory=lambda: np.zeros((0, 0), np.float32))
    offset: Signals = field(default_factory=lambda: np.zeros(0, np.float32))
    floor: float = 0.0  # see `softly_unit`
    white_width: int = 0  # the number of columns, if no direction stands out among them

    @classmethod
    def fit(cls, rows: NodeRows, rng: np.random.Generator) -> "Projection":
        """Onto the first `COMPONENTS`, from a sample of the rows."""
        matrix, given = rows.matrix, rng.permutation(rows.row[rows.given])
        require_memory(32 * matrix.shape[1], f"attributes with {matrix.shape[1]:,} columns")
        stored = matrix.nnz // matrix.shape[0] if sparse.issparse(matrix) else matrix.shape[1]
        sample = matrix[given[: np.clip(_SAMPLED_CELLS // (stored + 1), 1 << 13, _SAMPLED_ROWS)]]
        filled = sample.count_nonzero() if sparse.issparse(sample) else np.count_nonzero(sample)
        is_counts = 0 < 2 * filled < sample.shape[0] * sample.shape[1]
        sample = sample if is_counts else _fenced(_dense(sample))
        scaling = _for_counts(_roots(sample)) if is_counts else _for_measures(sample)
        scaled = scaling._scaled(sample)
        mean = np.asarray(scaled.sum(axis=0) / scaled.shape[0], np.float32)
        basis = _principal(scaled, mean, rng)
        sketch, (n, width) = scaled @ basis - mean @ basis, scaled.shape
        # White noise has no component beyond the edge of Marchenko and Pastur's law.
        edge = ((scaled * scaled).sum() - n * mean @ mean) / width * (1 + (width / n) ** 0.5) ** 2
        is_white = np.linalg.eigvalsh(sketch.T @ sketch)[-1] <= _WHITE * edge
        found = replace(scaling, basis=basis, offset=mean @ basis, floor=floor_for(sketch))
        return replace(found, white_width=int(width * is_white))

    @property
    def width(self) -> int:
        return int(self.basis.shape[1])

    def along(self, directions: Floats) -> "Projection":
        """Onto some orthonormal directions of this projection's own."""
        turn = directions.astype(np.float32)
        return replace(self, basis=self.basis @ turn, offset=self.offset @ turn)

    def apply(self, rows: NodeRows) -> Signals:
        """At least `WIDTH` columns. They are zeros beyond `width`, and for a node without a row."""
        out, nodes = (
            aligned_zeros(len(rows.row), max(self.width, WIDTH)),
            np.flatnonzero(rows.given),
        )
        is_small = len(self.centre) or not sparse.issparse(rows.matrix)
        step = max(_CHUNK // rows.matrix.shape[1], 64) if is_small else _CHUNK // 4

        def project(first: int, last: int) -> None:
            for at in range(first * step, last * step, step):
                some = nodes[at : at + step]
                sketch = self._scaled(rows.matrix[rows.row[some]]) @ self.basis - self.offset
                out[some, : self.width] = softly_unit(sketch, self.floor)

        over_blocks(project, -(-len(nodes) // step), len(nodes) * self.width)
        return out

    def _scaled(self, rows: Matrix) -> Matrix:
        if len(self.centre):
            values = _dense(rows)
            values -= self.centre.astype(values.dtype)
            values *= self.weights.astype(values.dtype)
            # A row that came after the fit, or outside its sample, may be of any size.
            return values.clip(-1e6, 1e6, out=values).astype(np.float32, copy=False)
        rows = _roots(rows)[:, self.columns]
        rows.data *= self.weights[rows.indices]
        lengths = np.sqrt(rows.power(2).sum(axis=1))
        rows.data /= np.repeat(lengths, np.diff(rows.indptr))
        return rows.astype(np.float32)


def softly_unit(rows: Signals, floor: float) -> Signals:
    """The rows, in place, each divided by √(its square + `floor`)."""
    rows /= np.sqrt(np.einsum("ij,ij->i", rows, rows) + np.float32(floor + 1e-30))[:, None]
    return rows


def floor_for(rows: Signals) -> float:
    """Next to nothing for wide rows. Narrow ones keep their lengths."""
    width = int(rows.any(axis=0).sum()) or 1
    return float(np.square(rows).sum(axis=1).mean() * (_FEW / width) ** 2)


def _dense(rows: Matrix) -> Any:
    rows = rows.toarray() if sparse.issparse(rows) else rows
    return rows if rows.dtype == np.float32 else rows.astype(np.float64, copy=False)


def _roots(rows: Matrix) -> Any:
    """A repeated word says less each time. Unlike a logarithm, the root has no unit."""
    rows = sparse.csr_array(rows, dtype=np.float64, copy=True)
    rows.eliminate_zeros()
    rows.data = np.sign(rows.data) * np.sqrt(np.abs(rows.data))
    return rows


def _for_counts(roots: Any) -> Projection:
    count = np.bincount(roots.indices)
    columns = np.flatnonzero(count)
    count, squares = count[columns], np.bincount(roots.indices, roots.data**2)[columns]
    rarity = 1 + np.log((1 + roots.shape[0]) / (1 + count))
    # A column of measures among the counts weighs no more than a word that is in every row.
    excess = np.sqrt(squares / roots.shape[0] / np.median(squares / count)).clip(1)
    return Projection(columns, weights=rarity / excess)


def _fenced(rows: Any) -> Any:
    """Shuffled rows, with far outliers clipped: one alone could set the centre and the units."""
    low, high = np.quantile(rows[:_FENCED_BY], [0.05, 0.95], axis=0).astype(rows.dtype)
    reach = np.where(high > low, 3 * (high - low), np.inf)
    return rows.clip(low - reach, high + reach)


def _for_measures(rows: Any) -> Projection:
    """An embedding keeps its geometry, and a table's columns are standardised."""
    span, centre = np.ptp(rows, axis=0).astype(np.float64), rows.mean(axis=0, dtype=np.float64)
    # The range keeps a column that is nearly constant from being blown up.
    unit, varies = np.maximum((rows - centre).std(axis=0), span / 8), span > 1 / LARGEST
    if span.max() <= _ONE_UNIT * span[varies].min(initial=np.inf):
        unit[:] = unit.max()
    weights = np.divide(1, unit, np.zeros(len(unit)), where=varies)
    return Projection(centre=centre, weights=weights)


def _principal(rows: Matrix, mean: Signals, rng: np.random.Generator) -> Signals:
    """An orthonormal basis of the first components, by subspace iteration."""
    if rows.shape[1] <= COMPONENTS:
        return np.eye(rows.shape[1], dtype=np.float32)
    basis = rng.standard_normal((rows.shape[1], COMPONENTS), np.float32)
    for _ in range(_POWER_STEPS):
        image = (rows.T @ (rows @ basis - mean @ basis)).astype(np.float64)
        squares, turn = np.linalg.eigh(image.T @ image)
        kept = squares >= squares[-1] * 1e-10
        basis = (image @ (turn[:, kept] / np.sqrt(squares[kept] + 1e-300))).astype(np.float32)
    return basis
