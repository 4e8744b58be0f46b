"""Edges in memory: rows, and Arrow or whatever exports it, such as pandas, Polars and DuckDB."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pyarrow as pa

from warmcut.adapters.edges import EdgeTable, choose_roles
from warmcut.adapters.graph import Graph
from warmcut.adapters.headers import hint_at_weight
from warmcut.adapters.nodes import NodeIds
from warmcut.adapters.numbering import number_nodes
from warmcut.adapters.options import ColumnNames, GraphOptions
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


def table_edges(table: Any, asked: ColumnNames, stream: bool = False) -> EdgeTable:
    # A dict or a pandas frame is read by column, as it may hold objects that Arrow cannot.
    table = table if hasattr(type(table), "keys") else to_table(table)
    names = table.column_names if isinstance(table, pa.Table) else list(table.keys())
    return EdgeTable.select(table, names, choose_roles(names, asked, stream, needs_ends=not stream))


def row_edges(rows: Sequence[Any], weight: str | None) -> EdgeTable:
    """The table of tuples (u, v), (u, v, weight) or (u, v, attributes)."""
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
    if weight == "weight" and rows and isinstance(extras[0], dict) and weight not in extras[0]:
        hint_at_weight(extras[0])
    columns = {"source": [row[0] for row in rows], "target": [row[1] for row in rows]}
    if weight is not None:
        columns["weight"] = [x.get(weight, 1) if isinstance(x, dict) else x for x in extras]
    return EdgeTable(columns)


def from_edges(edges: EdgeTable, meaning: GraphOptions, names: ColumnNames) -> Graph:
    """The graph of a checked table, with the nodes to ignore still in it."""
    edges.refuse_change_log(names, meaning.repeats)
    edges.refuse_two_kinds(names, meaning)
    require_room(0, len(edges))
    source, target, types = edges.columns["source"], edges.columns["target"], meaning.types
    if types is None or types[0] == types[1]:
        distinct, left, right = number_nodes(source, target)
        ids = NodeIds.typed({types[0]: distinct}) if types else NodeIds(distinct, in_order=True)
    else:
        (sources, left), (targets, right) = number_nodes(source), number_nodes(target)
        ids = NodeIds.typed({types[0]: sources, types[1]: targets})
        right = right + np.int32(len(sources))
    return Graph.from_positions(ids, left, right, edges.weights(), meaning.repeats)
