"""Graph files of every format, as checked edge rows or as a Graph."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from warmcut.adapters.arrow import contiguous, from_numpy
from warmcut.adapters.columns import Column, RowError, WeightError, column_to_arrow
from warmcut.adapters.edges import EdgeTable
from warmcut.adapters.files import records
from warmcut.adapters.files.contents import as_lines, find_format, parts_of, read_bytes
from warmcut.adapters.files.options import FileOptions
from warmcut.adapters.graph import Graph
from warmcut.adapters.nodes import as_text
from warmcut.adapters.options import ROLES, GraphOptions
from warmcut.adapters.tables import from_edges
from warmcut.core.base.arrays import Floats
from warmcut.core.base.errors import InputError, Option, TooLargeError
from warmcut.core.base.progress import report

_AS_IT_SAYS, _PLAIN = FileOptions(), GraphOptions()


def read_graph(
    path: str | os.PathLike[str], options: FileOptions = _AS_IT_SAYS, meaning: GraphOptions = _PLAIN
) -> tuple[Graph, str]:
    """Read a graph file, as `to_graph` does.

    Returns:
        The graph, and a note on how the file was understood.

    Raises:
        InputError: The file is malformed, or could be read in two ways.
        TooLargeError: The graph would not fit in memory.
    """
    with naming(path):
        edges = read_checked(Path(path), options, False, meaning.has_two_types)
        report("reading", 0.7)
        pa.default_memory_pool().release_unused()
        graph = from_edges(edges, edges.typed(meaning), options)
    return graph.without(meaning.ignore_nodes, meaning.max_degree), "; ".join(edges.notes)


def read_edges(
    path: str | os.PathLike[str], options: FileOptions = _AS_IT_SAYS, meaning: GraphOptions = _PLAIN
) -> EdgeTable:
    """A file's checked rows as Arrow arrays, for a stream. Edge ids and operations are text.

    Source and target hold one kind of id, unless they are two types of node.
    """
    with naming(path):
        edges = read_checked(Path(path), options, True, meaning.has_two_types)
        columns = edges.columns
        columns |= {role: _text(columns[role]) for role in columns.keys() & {"id", "op"}}
    columns |= {role: _numbers(columns[role]) for role in columns.keys() & {"weight", "time"}}
    ends = {end: column_to_arrow(columns[end]) for end in ("source", "target")}
    if ends["source"].type != ends["target"].type and not edges.typed(meaning).has_two_types:
        ends = {end: as_text(ids) for end, ids in ends.items()}
    return replace(edges, columns=columns | ends)


def file_name(path: str | os.PathLike[str]) -> str:
    return "standard input" if os.fspath(path) == "-" else os.fspath(path)


@contextmanager
def naming(path: str | os.PathLike[str]) -> Iterator[None]:
    try:
        yield
    except pa.ArrowMemoryError as error:
        raise TooLargeError(f"{file_name(path)}: {error}") from None
    except (InputError, pa.ArrowException) as error:
        raise InputError(f"{file_name(path)}: ", error) from None


def read_checked(
    path: Path, options: FileOptions, stream: bool, bipartite: bool, data: bytes | None = None
) -> EdgeTable:
    """`data` is the file's contents, if they were read already."""
    kind, edges = _rows(path, options, stream, bipartite, data)
    try:
        # `locate` keeps the file's text, to find the line of an error.
        edges = replace(edges.checked(options.ENDS), locate=None)
    except RowError as error:
        place = f"{edges.locate(error.row)}: " if edges.locate else ""
        hint = (" (", Option("weight", None), " reads none)") * isinstance(error, WeightError)
        raise InputError(place, error.problem, *hint) from None
    if len(edges) == 0:
        raise InputError(f"there are no {options.ROWS} in it")
    ends = {end: edges.columns[end] for end in ("source", "target")}
    if kind in ("csv", "json") and not bipartite and not all(map(_holds_integers, ends.values())):
        # In a text file, as on a topic, 7 and "7" are one node.
        edges.columns.update({end: as_text(column_to_arrow(ids)) for end, ids in ends.items()})
    return edges


def _holds_integers(ids: Column) -> bool:
    if isinstance(ids, list):
        return all(type(node) is int for node in ids)
    return isinstance(ids, np.ndarray)


def _rows(
    path: Path, options: FileOptions, stream: bool, bipartite: bool, data: bytes | None
) -> tuple[str, EdgeTable]:
    numbers: Any = {k: str(v) for k, v in vars(options).items() if type(v) is int and k in ROLES}
    options = replace(options, **numbers)  # a file's columns are named by text
    if options.format in (None, "parquet") and _is_parquet(path):
        return "parquet", records.read_parquet(path, options, stream)
    data = read_bytes(path) if data is None else data
    report("reading", 0.2)
    kind = options.format or find_format(path, data)
    if kind not in ("parquet", "arrow", "graphml", "gexf"):  # XML names its own encoding
        data = as_lines(data, options.encoding)
        kind = options.format or find_format(path, data)
    if not data or data.isspace():
        raise InputError("it is empty")
    if kind == "csv":
        from warmcut.adapters.files.delimited import read_delimited

        return kind, read_delimited(data, options, stream)
    if kind in records.READERS:
        return kind, records.READERS[kind](data, options, stream)
    from warmcut.adapters.files import matrices, networks

    if options.source or options.target:
        raise InputError(f"source and target name columns, and a {kind} file has none")
    if kind in ("mtx", "matrix"):
        read = matrices.read_matrix_market if kind == "mtx" else matrices.read_dense
        return kind, read(data, options, bipartite)
    if bipartite:
        raise InputError(f"node types are for edge rows; a {kind} file tells its nodes apart")
    try:
        network = networks.PARSERS[kind](data)
    except (ValueError, LookupError, SyntaxError) as error:
        lack = "a part of it lacks " * isinstance(error, KeyError)
        raise InputError(f"it cannot be read as {kind}: {lack}{error}") from None
    options = replace(options, source="source", target="target", id=options.id or False)
    return kind, records.network_edges(network, options, stream, untyped=True)


def _is_parquet(path: Path) -> bool:
    """Whether it is so by its name, or is a folder whose first part is so."""
    if not path.is_dir():
        return path.suffix == ".parquet"
    for part in parts_of(path)[:1]:
        with part.open("rb") as file:
            return file.read(4) == b"PAR1"
    return False


def _numbers(column: Floats) -> pa.Array:
    return pa.array(column, from_pandas=True) if np.isnan(column).any() else from_numpy(column)


def _text(column: pa.ChunkedArray | list[object]) -> pa.Array:
    """Edge ids or operations as text, keeping nulls."""
    if isinstance(column, list) or isinstance(column.type, pa.BaseExtensionType):  # such as UUIDs
        values = column if isinstance(column, list) else column.to_pylist()
        column = pa.array([None if value is None else str(value) for value in values])
    return contiguous(column.cast(pa.large_string()))
