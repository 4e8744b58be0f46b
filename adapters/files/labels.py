"""A file of nodes and their clusters. It is a table of pairs, so the edge reader parses it."""

import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import ClassVar

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from warmcut.adapters.arrow import to_numpy
from warmcut.adapters.columns import column_to_arrow
from warmcut.adapters.edges import EdgeTable
from warmcut.adapters.files.cells import is_number
from warmcut.adapters.files.contents import read_bytes
from warmcut.adapters.files.options import FileOptions
from warmcut.adapters.files.read import naming, read_checked
from warmcut.adapters.graph import Graph
from warmcut.adapters.headers import NoColumnError
from warmcut.adapters.nodes import as_text
from warmcut.adapters.results.partitions import Labelling, by_position
from warmcut.core.base.arrays import Offsets
from warmcut.core.base.errors import InputError, Option

_MISSING = "na", "nan", "n/a", "#n/a", "none", "null"


class _LabelOptions(FileOptions):
    ROWS: ClassVar = "labels"
    ENDS: ClassVar = "node", "cluster"
    HEADER_ADVICE: ClassVar = ("Head the columns node and cluster",)


def read_labels(
    graph: Graph,
    path: str | os.PathLike[str],
    node_column: str | None,
    cluster_column: str | None,
    encoding: str,
) -> Labelling:
    """Read the columns `node` and `cluster`, or the only two that there are."""
    with _rereadable(path) as copy, naming(path):
        pairs = _pairs(copy, node_column, cluster_column, encoding).columns
        nodes = as_text(column_to_arrow(pairs["source"]))
        clusters = as_text(column_to_arrow(pairs["target"])).dictionary_encode()
        names = np.array(_cluster_names(clusters.dictionary.to_pylist()), object)
        labels = names[to_numpy(clusters.indices)]
        return by_position(graph, _positions(graph, nodes), nodes.to_pylist(), labels)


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


def _pairs(path: Path, node: str | None, cluster: str | None, encoding: str) -> EdgeTable:
    def read(source: str | None, target: str | None) -> EdgeTable:
        options = _LabelOptions(source, target, None, id=False, encoding=encoding)
        return read_checked(path, options, stream=False, bipartite=True)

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
