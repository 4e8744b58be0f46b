"""A file of nodes and their clusters. It is a table of pairs, so the edge reader parses it."""

import io
import os
import re
from contextlib import suppress
from pathlib import Path
from typing import Any, ClassVar

import msgspec
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv
import pyarrow.feather
import pyarrow.parquet as pq

from warmcut.adapters.arrow import from_strings, to_numpy
from warmcut.adapters.columns import column_to_arrow, unwrap
from warmcut.adapters.edges import EdgeTable
from warmcut.adapters.files.cells import is_number
from warmcut.adapters.files.contents import read_bytes
from warmcut.adapters.files.options import FileOptions
from warmcut.adapters.files.read import naming, read_checked
from warmcut.adapters.files.write import WRITERS
from warmcut.adapters.graph import Graph
from warmcut.adapters.headers import NoColumnError
from warmcut.adapters.nodes import as_text
from warmcut.adapters.results.partitions import Labelling, by_position
from warmcut.core.base.arrays import Offsets
from warmcut.core.base.errors import InputError, Option

_MISSING = "na", "nan", "n/a", "#n/a", "none", "null"
_ENDS = ["node", "cluster"]
# How the files that warmcut writes begin.
_OWN = {".csv": rb"node,cluster\b", ".tsv": rb"node\tcluster\b", ".json": rb'\[\{"node":'}
_OWN |= {".jsonl": rb'\{"node":', ".parquet": rb"PAR1", ".arrow": rb"ARROW1"}


class _LabelOptions(FileOptions):
    ROWS: ClassVar = "labels"
    ENDS: ClassVar = "node", "cluster"
    HEADER_ADVICE: ClassVar = ("Head the columns node and cluster",)
    COMMENT_ADVICE: ClassVar = ("Quote the id, or remove the line",)


def read_labels(
    graph: Graph,
    path: str | os.PathLike[str],
    node_column: str | None,
    cluster_column: str | None,
    encoding: str,
) -> Labelling:
    """Read the columns `node` and `cluster`, or the only two that there are."""
    nodes, labels, positions = read_pairs(graph, path, node_column, cluster_column, encoding)
    with naming(path):
        return by_position(graph, positions, nodes, labels)


def read_pairs(
    graph: Graph | None,
    path: str | os.PathLike[str],
    node_column: str | None = None,
    cluster_column: str | None = None,
    encoding: str = "utf-8",
) -> tuple[list[str], Any, Offsets]:
    """The nodes and their clusters as text, and where each node is in the graph, or -1."""
    with naming(path):
        data = None if os.path.isdir(path) else read_bytes(Path(path))
        own = (
            _own(graph, data) if graph and data and node_column is cluster_column is None else None
        )
        if own is None:
            pairs = _pairs(Path(path), data, node_column, cluster_column, encoding).columns
            nodes, cells = (as_text(column_to_arrow(pairs[end])) for end in ("source", "target"))
            own = nodes, cells, _positions(graph, nodes) if graph else np.full(len(nodes), -1)
        nodes, clusters = own[0], own[1].dictionary_encode()
        names = np.array(_cluster_names(clusters.dictionary.to_pylist()), object)
        return nodes.to_pylist(), names[to_numpy(clusters.indices)], own[2]


def _own(graph: Graph, data: bytes) -> tuple[pa.Array, pa.Array, Offsets] | None:
    """The nodes, clusters and positions, if warmcut could have written just this for the graph.

    The graph's ids are written and read in the same way, so that they match whatever they are.
    """
    for extension in (each for each, opening in _OWN.items() if re.match(opening, data)):
        with suppress(pa.ArrowException, msgspec.MsgspecError, KeyError):
            written = io.BytesIO()
            WRITERS[extension](pa.table([graph.ids.to_arrow()["node"]] * 2, _ENDS), written)
            nodes, clusters = _cells(data, extension)
            known, _ = _cells(written.getvalue(), extension)
            found = pc.index_in(nodes, known)
            numbered = pc.all(pc.match_substring_regex(clusters, r"^-?\d+$")).as_py()
            if numbered and not found.null_count:
                return nodes, clusters, to_numpy(found).astype(np.int64)
    return None


def _cells(data: bytes, extension: str) -> list[pa.Array]:
    table: Any
    if extension in (".csv", ".tsv"):
        layout = pa.csv.ParseOptions(delimiter=chr(data[4]), newlines_in_values=True)
        text = pa.csv.ConvertOptions(column_types=dict.fromkeys(_ENDS, pa.large_string()))
        table = pa.csv.read_csv(pa.BufferReader(data), None, layout, text)
    elif extension in (".json", ".jsonl"):
        records = msgspec.json.Decoder().decode_lines(data)
        records = records[0] if extension == ".json" else records
        return [from_strings([str(record[name]) for record in records]) for name in _ENDS]
    else:
        read = pq.read_table if extension == ".parquet" else pa.feather.read_table
        table = read(pa.BufferReader(data))
    return [as_text(unwrap(table[name], name)) for name in _ENDS]


def _pairs(
    path: Path, data: bytes | None, node: str | None, cluster: str | None, encoding: str
) -> EdgeTable:
    def read(source: str | None, target: str | None) -> EdgeTable:
        options = _LabelOptions(source, target, None, id=False, encoding=encoding)
        return read_checked(path, options, stream=False, bipartite=True, data=data)

    try:
        return read(node or "node", cluster or "cluster")
    except InputError as error:
        if node is None and cluster is None:
            with suppress(InputError):
                return read(None, None)
        if isinstance(error, NoColumnError):
            both = Option("node_column", ...), " and ", Option("cluster_column", ...)
            raise InputError(error, ". Name them with ", *both) from None
        raise


def _cluster_names(cells: list[str]) -> list[str | None]:
    """-1 is no cluster. Among numbers, nor is what R, pandas and spreadsheets write for none."""
    filled = [cell for cell in cells if cell.lower() not in _MISSING]
    words = [cell for cell in filled if not (cell.isascii() and is_number(cell))]
    if 0 < 2 * len(words) < len(filled):
        raise InputError(f"most clusters are numbers, so {words[0]!r:.60} looks like a mistake")
    nothing = {"-1", "-1.0", *([] if words else _MISSING)}
    return [None if cell.lower() in nothing else cell for cell in cells]


def _positions(graph: Graph, nodes: pa.Array) -> Offsets:
    """Where each node is in the graph, or -1. Ids are compared as the text that a file holds."""
    known = as_text(graph.ids.to_arrow()["node"])
    found = pc.index_in(nodes, known)
    if found.null_count:
        # CSV loses the spaces around an id, and gains an apostrophe before a formula.
        bare = pc.utf8_trim_whitespace(pc.replace_substring_regex(nodes, "^'", ""))
        found = pc.coalesce(found, pc.index_in(bare, pc.utf8_trim_whitespace(known)))
    return to_numpy(found.fill_null(-1)).astype(np.int64)
