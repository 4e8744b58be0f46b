"""A file of nodes and their clusters. It is a table of pairs, so the edge reader parses it."""

import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from warmcut.adapters.arrow import to_numpy
from warmcut.adapters.files.cells import is_number
from warmcut.adapters.files.contents import read_bytes
from warmcut.adapters.files.options import FileOptions
from warmcut.adapters.files.read import file_name, read_edges
from warmcut.adapters.graph import Graph
from warmcut.adapters.nodes import as_text
from warmcut.adapters.results.partitions import Labelling, by_position
from warmcut.core.base.arrays import Offsets
from warmcut.core.base.errors import InputError

_MISSING = "na", "nan", "n/a", "#n/a", "none", "null"
_REWORDED = {
    "the source is": "the node is",
    "the target is": "the cluster is",
    "no edges in it": "no labels in it",
    "the two ends of an edge": "a node and its cluster",
    " or is an edge. Pass header=True or header=False": ". Head them node and cluster",
    "; the columns are": " (see --node-column and --cluster-column); the columns are",
}


def read_labels(
    graph: Graph,
    path: str | os.PathLike[str],
    node_column: str | None = None,
    cluster_column: str | None = None,
    encoding: str = "utf-8",
) -> Labelling:
    """Read the columns `node` and `cluster`, or the only two that there are."""
    with _rereadable(path) as copy:
        try:
            table = _pairs(copy, node_column, cluster_column, encoding)
        except InputError as error:
            message = str(error).removeprefix(f"{copy}: ")
            for of_edges, of_labels in _REWORDED.items():
                message = message.replace(of_edges, of_labels)
            raise InputError(f"{file_name(path)}: {message}") from None
    nodes = as_text(table["source"].combine_chunks())
    clusters = as_text(table["target"].combine_chunks()).dictionary_encode()
    try:
        names = np.array(_cluster_names(clusters.dictionary.to_pylist()), object)
        labels = names[to_numpy(clusters.indices)]
        return by_position(graph, _positions(graph, nodes), nodes.to_pylist(), labels)
    except InputError as error:
        raise InputError(f"{file_name(path)}: {error}") from None


@contextmanager
def _rereadable(path: str | os.PathLike[str]) -> Iterator[Path]:
    """The file itself, or a copy of what a pipe holds."""
    if os.path.isfile(path) or os.path.isdir(path):
        yield Path(path)
        return
    with TemporaryDirectory() as folder:
        copy = Path(folder, "labels")
        copy.write_bytes(read_bytes(Path(path)))
        yield copy


def _pairs(path: Path, node: str | None, cluster: str | None, encoding: str) -> pa.Table:
    try:
        named = FileOptions(node or "node", cluster or "cluster", None, encoding=encoding)
        return read_edges(path, named)
    except InputError:
        if node is None and cluster is None:
            with suppress(InputError):
                return read_edges(path, FileOptions(weight=None, encoding=encoding))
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
