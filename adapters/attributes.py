"""Nodes' attributes in any of their usual forms, as checked rows of numbers."""

import os
from collections.abc import Callable, Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
from scipy import sparse

from warmcut.adapters.arrow import to_numpy
from warmcut.adapters.columns import Column, RowError, compact, id_column, take, unwrap
from warmcut.adapters.headers import find_column
from warmcut.adapters.libraries import igraph_ids, is_graph_of, is_instance
from warmcut.adapters.tables import is_table, to_table
from warmcut.core.base.arrays import Flags
from warmcut.core.base.errors import InputError, Option
from warmcut.core.base.threads import over_blocks
from warmcut.core.spectral.components import LARGEST, Matrix

ATTRIBUTES = Option("attributes")
_KEYS = "node", "id", "node_id"
# Among more columns than this, a row of zeros stands for none.
_FEW_COLUMNS = 8


class Attributes(NamedTuple):
    """`rows[i]` belongs to `nodes[i]`, unless that node's row is not `given`.

    The rows of a bare matrix have no `nodes`.
    """

    rows: Matrix
    given: Flags
    nodes: "Column | None" = None
    as_text: bool = False  # the nodes come from a file, which does not say what kind they are


def read_attributes(value: Any, host: Any = None) -> Attributes:
    """Read a matrix, a table, a mapping, a file, or the properties of a `host` graph by name.

    >>> read = read_attributes({"a": [1, 2], "b": None})
    >>> read.nodes, read.rows.tolist(), read.given.tolist()
    (['a', 'b'], [[1, 2], [0, 0]], [True, False])
    """
    names = [value] if isinstance(value, str) else value if isinstance(value, list | tuple) else []
    is_named = bool(names) and all(isinstance(name, str) for name in names)
    if isinstance(value, Attributes):
        return value
    if is_named and (is_graph_of("networkx", host) or is_graph_of("igraph", host)):
        return _from_properties(host, names)
    if isinstance(value, str | os.PathLike):
        from warmcut.adapters.files.attributes import read_file

        return read_file(value)
    if sparse.issparse(value):
        return from_columns(None, {"": value})
    if hasattr(value, "items") and not hasattr(value, "columns"):  # a dict or a pandas Series
        return from_columns(list(value.keys()), {"": [row for _, row in value.items()]})
    if is_table(value) and hasattr(value, "columns"):
        return from_table(value)
    if is_named or not isinstance(value, Iterable) or isinstance(value, bytes):
        kinds = "a matrix, a table or mapping by node, a file, or a NetworkX or igraph attribute"
        raise InputError(ATTRIBUTES, f" must be {kinds}, not {value!r:.60}")
    return from_columns(None, {"": value})


def from_table(table: Any) -> Attributes:
    """The nodes are the column `node` or `id`, or else the index of a pandas frame."""
    is_pandas = is_instance(table, "pandas", "DataFrame")
    table = table if is_pandas else to_table(table)
    names = list(table.columns if is_pandas else table.column_names)
    if len({*names}) < len(names):
        raise InputError(ATTRIBUTES, " has two columns of one name")
    key = key_column(names)
    if key is None and not is_pandas:
        raise InputError(ATTRIBUTES, f" needs a column node or id, among {names[:12]}")
    likely = [name for name in names if str(name).lower().endswith("_id")]
    if key is None and likely and is_instance(table.index, "pandas", "RangeIndex"):
        doubt = f" may be keyed by {likely[0]!r} or by its row numbers"
        raise InputError(ATTRIBUTES, f"{doubt}: make the nodes its index, or a column called node")
    nodes = table.index.to_numpy() if key is None else table[key]
    # Arrow would read pandas' NaN as null, and so as no row.
    columns = {
        name: table[name].to_numpy() if is_pandas else table[name] for name in names if name != key
    }
    return from_columns(nodes, columns)


def key_column(names: Sequence[Any]) -> Any:
    return next(filter(None, (find_column(names, key, required=False) for key in _KEYS)), None)


def from_columns(nodes: Any, columns: dict[Any, Any]) -> Attributes:
    """Columns of numbers or of vectors, side by side. A row is given whole, or not at all."""
    if not columns:
        raise InputError(ATTRIBUTES, " has no column besides the nodes")
    ids, name = None, ""
    try:
        ids = None if nodes is None else id_column(nodes)
        blocks, given = [], []
        for name in columns:
            block, has_value = _block(columns[name])
            if ids is not None and len(ids) != len(has_value):
                raise InputError(f"there are {len(ids):,} nodes but {len(has_value):,} rows")
            _check_values(block)
            blocks.append(block)
            given.append(has_value)
        is_given = np.logical_or.reduce(given)
        for name, has_value in zip(columns, given, strict=True):  # noqa: B007
            if (lacking := is_given & ~has_value).any():
                raise RowError(int(lacking.argmax()), "is missing, though the node has others")
    except RowError as error:
        if nodes is not None and ids is None:
            raise InputError(ATTRIBUTES, ": ", error) from None
        owner = f"row {error.row}" if ids is None else f"node {take(ids, [error.row])[0]!r:.60}"
        what = f"the attribute {name!r:.60}" if name != "" else "the attribute vector"
        raise InputError(f"{what} of {owner} ", error.problem) from None
    if len(blocks) > 1:
        stack: Callable[..., Any] = (
            sparse.hstack if any(map(sparse.issparse, blocks)) else np.hstack
        )
        blocks = [_matrix(stack(blocks))]
    if is_given.any() and not blocks[0].shape[1]:
        raise InputError(ATTRIBUTES, " has rows of no numbers")
    if blocks[0].shape[1] > _FEW_COLUMNS:
        is_given &= _has_values(blocks[0])
    return Attributes(blocks[0], is_given, ids if ids is None else _distinct(ids))


def _from_properties(host: Any, names: Sequence[str]) -> Attributes:
    if is_graph_of("networkx", host):
        nodes: Any = list(host)
        columns = {name: [value for _, value in host.nodes(data=name)] for name in names}
        known = list(next((data for _, data in host.nodes(data=True) if data), ()))
    else:
        nodes, known = igraph_ids(host).columns[None], host.vs.attributes()
        columns = {name: host.vs[name] if name in known else [] for name in names}
    for name, values in columns.items():
        if all(value is None for value in values):
            raise InputError(f"no node has the attribute {name!r}; they have {known[:12]}")
    return from_columns(nodes, columns)


def _block(column: Any) -> tuple[Matrix, Flags]:
    """A column as a matrix, and which of its rows hold a value. The others are zeros."""
    if isinstance(column, pa.Array | pa.ChunkedArray):
        return _arrow_block(unwrap(column, "attribute"))
    if not sparse.issparse(column):
        if np.ma.is_masked(column):
            column = column.astype(float).filled(np.nan)
        column = np.asarray(column) if hasattr(column, "__array__") else list(column)
        if isinstance(column, list) or column.dtype.kind not in "biuf":
            return _object_block(list(column))
    if column.ndim not in (1, 2):
        raise InputError(ATTRIBUTES, f" needs one row for each node, not the shape {column.shape}")
    rows = _matrix(column if column.ndim == 2 else column.reshape(-1, 1))
    return rows, np.ones(rows.shape[0], np.bool_)


def _arrow_block(column: pa.Array) -> tuple[Matrix, Flags]:
    given, values, width = to_numpy(column.is_valid()), column.drop_null(), 1
    if hasattr(values, "value_lengths"):
        width = _one_width(to_numpy(values.value_lengths()), given)
        values = values.flatten()
    is_kind = pa.types.is_integer, pa.types.is_floating, pa.types.is_boolean
    if values.null_count or not any(kind(values.type) for kind in is_kind):
        return _object_block(column.to_pylist())
    return _spread(_matrix(to_numpy(values).reshape(int(given.sum()), width)), given), given


def _object_block(cells: list[Any]) -> tuple[Matrix, Flags]:
    given = np.array([cell is not None for cell in cells], np.bool_)
    vectors = [_vector(cell, row) for row, cell in enumerate(cells) if cell is not None]
    width = _one_width(np.array([vector.shape[-1] for vector in vectors]), given)
    if any(map(sparse.issparse, vectors)):
        rows = sparse.vstack([sparse.csr_array(vector.reshape(1, -1)) for vector in vectors])
    else:
        rows = np.array(vectors).reshape(len(vectors), width)
    return _spread(_matrix(rows), given), given


def _vector(cell: Any, row: int) -> Any:
    try:
        vector = sparse.coo_array(cell) if sparse.issparse(cell) else np.asarray(cell)
        if vector.dtype.kind == "O" and not any(isinstance(x, str) for x in vector.flat):
            vector = vector.astype(float)  # decimals, and None as NaN
        if vector.dtype.kind in "biuf" and sum(size != 1 for size in vector.shape) < 2:
            return vector if vector.ndim == 1 else vector.reshape(-1)
    except (TypeError, ValueError, OverflowError):
        pass
    advice = "Turn text into counts or an embedding, and categories into columns of 0 and 1"
    raise RowError(row, f"is {cell!r:.60}, which is no number or list of numbers. {advice}")


def _one_width(widths: Any, given: Flags) -> int:
    if len(widths) and (odd := widths != widths[0]).any():
        problem = f"has {widths[odd.argmax()]:,} numbers, where the first has {widths[0]:,}"
        raise RowError(int(np.flatnonzero(given)[odd.argmax()]), problem)
    return int(widths[0]) if len(widths) else 0


def _matrix(rows: Any) -> Matrix:
    """Dense rows are not copied, whatever their type."""
    if rows.dtype.kind not in "biuf":
        raise InputError(ATTRIBUTES, f" must be real numbers, not {rows.dtype}")
    if not sparse.issparse(rows):
        return rows
    rows = sparse.csr_array(rows)
    if not rows.has_canonical_format:
        rows = rows.copy()
        rows.sum_duplicates()
    return rows


def _spread(rows: Matrix, given: Flags) -> Matrix:
    if given.all():
        return rows
    if sparse.issparse(rows):
        offsets = rows.indptr[np.append(0, given.cumsum())]
        return sparse.csr_array((rows.data, rows.indices, offsets), (len(given), rows.shape[1]))
    spread = np.zeros((len(given), rows.shape[1]), rows.dtype)
    spread[given] = rows
    return spread


def _check_values(rows: Matrix) -> None:
    values = rows.data if sparse.issparse(rows) else rows
    if values.dtype.kind != "f" or not values.size:
        return

    def are_fit(first: int, last: int) -> bool:
        some = values[first:last]
        return -LARGEST <= float(some.min()) <= float(some.max()) <= LARGEST

    if not all(over_blocks(are_fit, len(values), values.size // 16)):
        place = np.unravel_index((np.abs(values) <= np.float64(LARGEST)).argmin(), values.shape)
        row = (
            np.searchsorted(rows.indptr, place[0], "right") - 1 if values is not rows else place[0]
        )
        rule = f"numbers must be finite and at most {LARGEST:g}. Leave out a row that is unknown"
        raise RowError(int(row), f"holds {values[place]}; {rule}")


def _has_values(rows: Matrix) -> Flags:
    if sparse.issparse(rows):
        return np.asarray(np.diff(np.append(0, np.cumsum(rows.data != 0))[rows.indptr]) > 0)
    flags = rows[:, 0] != 0
    doubtful = np.flatnonzero(~flags)
    for some in np.array_split(doubtful, 1 + len(doubtful) * rows.shape[1] // (1 << 20)):
        flags[some] = rows[some].any(axis=1)
    return np.asarray(flags)


def _distinct(nodes: Column) -> Column:
    ids = compact(nodes)
    if isinstance(ids, np.ndarray) and np.diff(np.sort(ids)).all():
        return nodes
    seen = set()
    for node in nodes if isinstance(nodes, list) else nodes.tolist():
        if node in seen:
            raise InputError(ATTRIBUTES, f" has more than one row for the node {node!r:.60}")
        seen.add(node)
    return nodes
