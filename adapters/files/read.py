"""Graph files of every format, as checked edge rows or as a Graph."""

import json
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import pyarrow as pa

from warmcut.adapters.columns import (
    Column,
    RowError,
    WeightError,
    column_to_arrow,
    compact,
    id_column,
    time_column,
    weight_column,
)
from warmcut.adapters.files import records
from warmcut.adapters.files.contents import as_lines, find_format, read_bytes
from warmcut.adapters.files.options import FileOptions
from warmcut.adapters.files.rows import Rows
from warmcut.adapters.graph import Graph
from warmcut.adapters.nodes import as_text
from warmcut.adapters.tables import from_columns, refuse_deletes
from warmcut.core.base.errors import InputError, Option, TooLargeError
from warmcut.core.base.progress import report

_DEFAULTS = FileOptions()


def read_graph(
    path: str | os.PathLike[str],
    options: FileOptions = _DEFAULTS,
    types: tuple[str, str] | None = None,
    repeats: str = "sum",
) -> tuple[Graph, str]:
    """The graph in a file, and a note on how the file was understood."""
    with _naming(path):
        bipartite = types is not None and types[0] != types[1]
        rows = _checked_rows(Path(path), options, stream=False, bipartite=bipartite)
        columns, types, note = rows.columns, types or rows.types, "; ".join(rows.notes)
        del rows  # it keeps the file's text, to find the line of an error
        report("reading", 0.7)
        refuse_deletes(columns.get("op", []))
        pa.default_memory_pool().release_unused()
        ends = columns["source"], columns["target"]
        return from_columns(*ends, columns.get("weight"), types, repeats), note


def read_edges(path: str | os.PathLike[str], options: FileOptions = _DEFAULTS) -> pa.Table:
    """A file's rows: source, target and, where it has them, weight, time, id and op.

    Source and target have one type. Only beside an op column can a weight or a time be null.
    """
    with _naming(path):
        rows = _checked_rows(Path(path), options, stream=True, bipartite=False)
    columns = {}
    for role in "source", "target", "weight", "time", "id", "op":
        if (column := rows.columns.get(role)) is None:
            continue
        if isinstance(column, np.ndarray) and column.dtype.kind == "f" and np.isnan(column).any():
            column = pa.array(column, from_pandas=True)
        columns[role] = _labels(column) if role in ("id", "op") else column_to_arrow(column)
    if columns["source"].type != columns["target"].type:
        columns |= {end: as_text(columns[end]) for end in ("source", "target")}
    metadata = {"note": "; ".join(rows.notes), "types": json.dumps(rows.types)}
    return pa.Table.from_arrays(list(columns.values()), list(columns), metadata=metadata)


def file_types(edges: pa.Table) -> tuple[str, str] | None:
    """The types of node that the file behind a table of `read_edges` declared, if any."""
    types = json.loads(edges.schema.metadata[b"types"])
    return (types[0], types[1]) if types else None


def file_name(path: str | os.PathLike[str]) -> str:
    return "standard input" if os.fspath(path) == "-" else os.fspath(path)


@contextmanager
def _naming(path: str | os.PathLike[str]) -> Iterator[None]:
    try:
        yield
    except pa.ArrowMemoryError as error:
        raise TooLargeError(f"{file_name(path)}: {error}") from None
    except (InputError, pa.ArrowException) as error:
        raise InputError(f"{file_name(path)}: ", error) from None


def _checked_rows(path: Path, options: FileOptions, stream: bool, bipartite: bool) -> Rows:
    kind, rows = _rows(path, options, stream, bipartite)
    columns = rows.columns
    optional = "op" in columns
    try:
        ends = [compact(id_column(columns[end], end)) for end in ("source", "target")]
        if "weight" in columns:
            columns["weight"] = weight_column(columns["weight"], *ends, optional=optional)
            if optional and not stream:
                columns["weight"] = np.nan_to_num(columns["weight"], nan=1.0)
        if "time" in columns:
            columns["time"] = time_column(columns["time"], optional=optional)
    except RowError as error:
        place = f"{rows.locate(error.row)}: " if rows.locate else ""
        hint = (" (", Option("weight", None), " reads none)") * isinstance(error, WeightError)
        raise InputError(place, error.problem, *hint) from None
    if len(ends[0]) == 0:
        raise InputError("there are no edges in it")
    if kind in ("csv", "json") and not bipartite and not all(map(_holds_integers, ends)):
        # In a text file, as on a topic, 7 and "7" are one node.
        ends = [as_text(column_to_arrow(ids)) for ids in ends]
    columns["source"], columns["target"] = ends
    return rows


def _holds_integers(ids: Column) -> bool:
    if isinstance(ids, list):
        return all(type(node) is int for node in ids)
    return isinstance(ids, np.ndarray)


def _rows(path: Path, options: FileOptions, stream: bool, bipartite: bool) -> tuple[str, Rows]:
    if options.format in (None, "parquet") and (path.is_dir() or path.suffix == ".parquet"):
        return "parquet", records.read_parquet(path, options, stream)
    data = read_bytes(path)
    report("reading", 0.2)
    kind = options.format or find_format(path, data)
    if kind not in ("parquet", "arrow", "graphml"):  # XML names its own encoding
        data = as_lines(data, options.encoding)
        kind = options.format or find_format(path, data)
    if not data or data.isspace():
        raise InputError("it is empty")
    if kind == "csv":
        from warmcut.adapters.files.delimited import read_delimited

        return kind, read_delimited(data, options, stream)
    if kind in records.READERS:
        return kind, records.READERS[kind](data, options, stream)
    from warmcut.adapters.files.networks import read_matrix_market, read_network

    if options.source or options.target:
        raise InputError(f"source and target name columns, and a {kind} file has none")
    if kind == "mtx":
        return kind, read_matrix_market(data, options, bipartite)
    if bipartite:
        raise InputError(f"node types are for edge rows; a {kind} file tells its nodes apart")
    return kind, read_network(data, kind, options)


def _labels(column: pa.ChunkedArray | list[object]) -> pa.ChunkedArray | pa.Array:
    """Edge ids or operations as text, keeping nulls."""
    if isinstance(column, list):
        column = pa.array([None if value is None else str(value) for value in column])
    return column.cast(pa.large_string())
