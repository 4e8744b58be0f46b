"""Formats that hold a whole graph: Matrix Market, GraphML, GML and Pajek.

Each becomes edge rows. A row of weight 0 keeps a node that has no edges.
"""

import html
import io
import math
import re
import tempfile
import warnings
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from warmcut.adapters.arrow import from_numpy, from_strings
from warmcut.adapters.edges import EdgeTable, describe_roles
from warmcut.adapters.files.cells import parse_ids, parse_numbers
from warmcut.adapters.files.options import FileOptions
from warmcut.adapters.headers import find_column
from warmcut.adapters.libraries import igraph_ends
from warmcut.adapters.matrices import matrix_edges
from warmcut.core.base.errors import InputError
from warmcut.core.base.memory import require_room

# igraph's reader for each format, and the vertex attributes that may hold the ids, best first.
_IGRAPH = {
    "graphml": ("Read_GraphML", ["id"]),
    "gml": ("Read_GML", ["label", "name", "id"]),
    "pajek": ("Read_Pajek", ["name", "id"]),
}


def read_matrix_market(data: bytes, options: FileOptions, bipartite: bool) -> EdgeTable:
    """Nodes are numbered from 1, as in the file."""
    from scipy.io import mminfo, mmread

    data = re.sub(rb"\A\s*%+\s*MatrixMarket", b"%%MatrixMarket", data, count=1, flags=re.I)
    try:
        height, width, entries, *_ = mminfo(io.BytesIO(data))
        require_room(max(height, width), entries)
        matrix = mmread(io.BytesIO(data))
    except (ValueError, OverflowError) as error:
        raise InputError(f"it is not valid Matrix Market: {error}") from None
    rows, columns, weights = matrix_edges(matrix, options.weight is not None, bipartite, first=1)
    shape = (height, width) if bipartite else (height,)
    source, target, weight = _keep_all(shape, rows, columns, weights)
    table = {"source": source + 1, "target": target + 1, "weight": weight}
    return EdgeTable(table, notes=[f"a {height:,} × {width:,} matrix"])


def read_network(data: bytes, kind: str, options: FileOptions) -> EdgeTable:
    graph = _parse(data, kind)
    attributes = graph.es.attributes()
    weight = options.weight and find_column(
        attributes, options.weight, required=options.weight != "weight"
    )
    weights = _weights(graph.es[weight], data) if weight else None
    source, target, weights = _keep_all((graph.vcount(),), *igraph_ends(graph), weights)
    ids, named_by = _vertex_ids(graph, _IGRAPH[kind][1])
    table = {"source": ids.take(from_numpy(source)), "target": ids.take(from_numpy(target))}
    notes = describe_roles(attributes, {"weight": weight} if weight else {})
    return EdgeTable({**table, "weight": weights}, notes=[f"nodes by {named_by}", *notes])


def _keep_all(shape: tuple[int, ...], source: Any, target: Any, weights: Any) -> tuple[Any, ...]:
    """The rows, after one of weight 0 for each node that they lack.

    `shape` is the number of nodes, or the numbers on the two sides of a bipartite graph.
    """
    left, right = (np.bincount(ends, minlength=max(shape)) == 0 for ends in (source, target))
    if len(shape) == 1:
        first = second = np.flatnonzero(left & right)
    else:
        lacking = np.flatnonzero(left | right)
        first, second = (np.minimum(lacking, size - 1) for size in shape)
    zeros = np.zeros(len(first))
    weights = np.ones(len(source)) if weights is None else weights
    weights = [*zeros, *weights] if isinstance(weights, list) else np.concatenate([zeros, weights])
    return np.concatenate([first, source]), np.concatenate([second, target]), weights


def _parse(data: bytes, kind: str) -> Any:
    import igraph

    if kind == "pajek" and (size := re.search(rb"(?i)\*vertices\s+(\d+)", data)):
        require_room(int(size[1]), 0)
    if kind == "gml":  # igraph leaves the &#235; that NetworkX writes for ë
        data = re.sub(rb"&#\d+;", _character, data)
    # igraph reads only real files, and warns of every feature that it passes over.
    with tempfile.TemporaryDirectory() as folder, warnings.catch_warnings():
        warnings.simplefilter("ignore")
        path = Path(folder, "graph")
        path.write_bytes(data)
        try:
            return getattr(igraph.Graph, _IGRAPH[kind][0])(str(path))
        except (igraph.InternalError, NotImplementedError) as error:
            reason = re.sub(r"^Error at \S+ ", "", " ".join(str(error).split()))
            raise InputError(f"it cannot be read as {kind}: {reason}") from None


def _character(reference: re.Match[bytes]) -> bytes:
    character = html.unescape(reference[0].decode())
    return {'"': "&quot;", "&": "&amp;"}.get(character, character).encode()


def _weights(values: list[Any], data: bytes) -> list[Any]:
    """igraph gives NaN or "" for an edge without a weight, which then has weight 1."""
    if values and isinstance(values[0], str):
        cells = pa.chunked_array([from_strings([value or "1" for value in values])])
        numbers = parse_numbers(cells, ".")
        return numbers if isinstance(numbers, list) else list(numbers.to_pylist())
    if any(map(math.isnan, values)) and not re.search(rb"(?i)[>\s][+-]?nan[<\s]", data):
        return [1.0 if math.isnan(value) else value for value in values]
    return values


def _vertex_ids(graph: Any, candidates: list[str]) -> tuple[Any, str]:
    """The first of the attributes that tells all vertices apart, or else numbers from 1."""
    for name in candidates:
        values = graph.vs[name] if name in graph.vs.attributes() else []
        texts = [text if isinstance(text, str) else f"{text:.17g}" for text in values]
        if len({text.strip() for text in texts} - {""}) == graph.vcount():
            ids = parse_ids(pa.chunked_array([from_strings(texts)]), name)
            return from_numpy(ids) if isinstance(ids, np.ndarray) else ids, name
    return from_numpy(np.arange(1, graph.vcount() + 1)), "number"
