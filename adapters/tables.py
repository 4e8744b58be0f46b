"""Edge tables: Arrow, and whatever exports Arrow, such as pandas, Polars and DuckDB."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pyarrow as pa

from warmcut.adapters.arrow import is_text
from warmcut.adapters.columns import Column, edge_columns
from warmcut.adapters.graph import Graph
from warmcut.adapters.headers import find_column, find_columns
from warmcut.adapters.nodes import NodeIds
from warmcut.adapters.numbering import number_nodes
from warmcut.core.base.arrays import Floats
from warmcut.core.base.errors import InputError
from warmcut.core.base.memory import require_room


def is_table(value: object) -> bool:
    exports = "__arrow_c_stream__", "__arrow_c_array__"
    return isinstance(value, Mapping) or any(hasattr(type(value), name) for name in exports)


def to_table(value: Any) -> pa.Table:
    try:
        return value if isinstance(value, pa.Table) else pa.table(value)
    except (pa.ArrowException, TypeError) as error:
        raise InputError(f"cannot read a {type(value).__name__} as a table: {error}") from error


def from_table(
    table: Any, source: Any, target: Any, weight: Any, types: tuple[str, str] | None, repeats: str
) -> Graph:
    # A dict or a pandas frame is read by column, as it may hold objects that Arrow cannot.
    if hasattr(type(table), "keys"):
        names = list(table.keys())
    else:
        table = to_table(table)
        names = table.column_names
    source, target, weight = find_columns(names, source, target, weight)
    if op := find_column(names, "op", required=False):
        refuse_deletes(table[op])
    weights = None if weight is None else table[weight]
    return from_columns(*edge_columns(table[source], table[target], weights), types, repeats)


def from_rows(
    rows: Sequence[Any], weight: str | None, types: tuple[str, str] | None, repeats: str
) -> Graph:
    """The graph of tuples (u, v), (u, v, weight) or (u, v, attributes)."""
    for place, row in enumerate(rows):
        if not isinstance(row, tuple | list) or len(row) not in (2, 3):
            expected = "(source, target) or (source, target, weight)"
            raise InputError(f"row {place}: an edge is {expected}, not {row!r:.60}")
    if len(rows) in (2, 3) and all(type(row) is list and len(row) == len(rows) for row in rows):
        raise InputError("a square list of lists is ambiguous: pass edges as tuples, or an array")
    extras: list[Any] = [row[2] if len(row) == 3 else {} for row in rows]
    named = (isinstance(extra, dict) and weight in extra for extra in extras)
    if weight not in (None, "weight") and rows and not any(named):
        raise InputError(f"no edge has the attribute {weight!r}")
    weights = None
    if weight is not None:
        weights = [extra.get(weight, 1) if isinstance(extra, dict) else extra for extra in extras]
    columns = edge_columns([row[0] for row in rows], [row[1] for row in rows], weights)
    return from_columns(*columns, types, repeats)


def from_columns(
    source: Column,
    target: Column,
    weights: Floats | None,
    types: tuple[str, str] | None,
    repeats: str,
) -> Graph:
    """The graph of checked columns."""
    require_room(0, len(source))
    if types is None or types[0] == types[1]:
        distinct, left, right = number_nodes(source, target)
        ids = NodeIds.typed({types[0]: distinct}) if types else NodeIds(distinct, in_order=True)
    else:
        (sources, left), (targets, right) = number_nodes(source), number_nodes(target)
        ids = NodeIds.typed({types[0]: sources, types[1]: targets})
        right = right + np.int32(len(sources))
    return Graph.from_positions(ids, left, right, weights, repeats)


def refuse_deletes(operations: Any) -> None:
    """A change log that was read as plain edges would count each delete as one more edge."""
    if isinstance(operations, pa.ChunkedArray):
        textual = is_text(operations.type) or pa.types.is_dictionary(operations.type)
        operations = operations.unique().to_pylist() if textual else []
    if any(
        isinstance(operation, str) and operation.lower() == "delete" for operation in operations
    ):
        raise InputError("the op column holds deletes, so this is a change log: replay it instead")
