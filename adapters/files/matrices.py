"""Matrices in files: Matrix Market, and a table of numbers. Unnamed nodes count from 1."""

import io
import re
from typing import Any

import numpy as np
import pyarrow as pa

from warmcut.adapters.arrow import from_strings
from warmcut.adapters.columns import take, unwrap
from warmcut.adapters.edges import EdgeTable
from warmcut.adapters.files.cells import is_number, parse_ids, parse_numbers
from warmcut.adapters.files.dialect import find_dialect, split
from warmcut.adapters.files.options import FileOptions
from warmcut.adapters.matrices import matrix_edges
from warmcut.core.base.errors import InputError
from warmcut.core.base.memory import require_room


def read_matrix_market(data: bytes, options: FileOptions, bipartite: bool) -> EdgeTable:
    from scipy.io import mminfo, mmread

    data = re.sub(rb"\A\s*%+\s*MatrixMarket", b"%%MatrixMarket", data, count=1, flags=re.I)
    try:
        height, width, entries, *_ = mminfo(io.BytesIO(data))
        require_room(max(height, width), entries)
        matrix = mmread(io.BytesIO(data))
    except (ValueError, OverflowError) as error:
        rule = "Is its size line (rows, columns, entries) missing, wrong or a comment?"
        raise InputError(f"it is not valid Matrix Market: {error} {rule}") from None
    return _edges(matrix, options, bipartite)


def read_dense(data: bytes, options: FileOptions, bipartite: bool) -> EdgeTable:
    """Its rows or its columns may have names, and an empty cell is 0."""
    dialect = find_dialect(data, options)
    lines = data[dialect.start :].decode().split("\n")
    rows = [split(line, dialect.delimiter) for line in lines if line.strip()]
    if not any(row[-1] for row in rows) and len(rows[0]) > len(rows):  # a trailing delimiter
        rows = [row[:-1] for row in rows]
    if len({*map(len, rows)}) > 1:
        raise InputError("the rows of the matrix differ in length")
    above, beside = [name for name in dialect.names if name] * dialect.named, []
    if not (above or bipartite) and len(rows) == len(rows[0]) + 1:
        above = rows.pop(0)
    wide = len(rows[0]) > (len(above) if bipartite and above else len(rows))
    if not is_number(rows[0][0] or "0") or (wide and (above or not bipartite)):
        beside = [row.pop(0) for row in rows]
    above = above[-len(rows[0]) :]
    if above and beside and above != beside and not bipartite:
        raise InputError("its rows and columns have different names, or another order")
    cells = from_strings([cell or "0" for row in rows for cell in row])
    values = unwrap(parse_numbers(pa.chunked_array([cells]), options.decimal), "weight")
    table = _edges(np.array(values).reshape(len(rows), -1), options, bipartite)
    for end, names, others in ("source", beside, above), ("target", above, beside):
        if names := names or others * (not bipartite):
            ids = unwrap(parse_ids(pa.chunked_array([from_strings(names)]), "name"), "name")
            table.columns[end] = take(ids, table.columns[end] - 1)
    return table


def _edges(matrix: Any, options: FileOptions, bipartite: bool) -> EdgeTable:
    """The entries, after a row of weight 0 for each node that has none."""
    *ends, weights = matrix_edges(matrix, options.weight is not None, bipartite, first=1)
    left, right = (np.bincount(each, minlength=max(matrix.shape)) == 0 for each in ends)
    lone = np.flatnonzero(left | right if bipartite else left & right)
    source, target = (
        np.concatenate([np.minimum(lone, size - 1), each]) + 1
        for each, size in zip(ends, matrix.shape, strict=True)
    )
    weights = np.concatenate([0.0 * lone, np.ones(len(ends[0])) if weights is None else weights])
    table = {"source": source, "target": target, "weight": weights}
    return EdgeTable(table, notes=["a {:,} × {:,} matrix".format(*matrix.shape)])
