"""Anything that holds a graph, as a Graph."""

import os
import sys
from collections.abc import Hashable, Iterable, Mapping, Set
from typing import Any, Unpack

import numpy as np

from warmcut.adapters.files.options import FileKeywords, FileOptions
from warmcut.adapters.graph import Graph
from warmcut.adapters.libraries import from_igraph, from_networkx, is_graph_of
from warmcut.adapters.matrices import from_matrix, is_square_frame
from warmcut.adapters.options import ColumnNames, GraphOptions
from warmcut.adapters.tables import from_edges, is_table, row_edges, table_edges
from warmcut.core.base.errors import InputError


def to_graph(
    graph: Any,
    *,
    weight: Any = "weight",
    repeats: str = "sum",
    source: str | None = None,
    target: str | None = None,
    source_type: str | None = None,
    target_type: str | None = None,
    bipartite: bool = False,
    ignore_nodes: Iterable[Hashable] = (),
    max_degree: int | None = None,
    time: str | None = None,
    **file_options: Unpack[FileKeywords],
) -> Graph:
    """Read a NetworkX or igraph graph, an edge table, a list of edges, a matrix or a file.

    Args:
        weight: The column or attribute with the weights; None gives every edge row weight 1.
        repeats: Whether the rows of one pair add up ("sum") or replace each other ("last").
        source, target: The columns with an edge's ends, if they have unusual names.
        source_type, target_type: Make each node a pair (type, id), so that user 17 is not item 17.
        bipartite: Short for the types "source" and "target".
        ignore_nodes: Nodes whose edges are left out, such as a placeholder id.
        max_degree: Leave out the edges of every node that then has more neighbours than this.
        time, id: The columns with times and with edge ids, which are then no ends or weights.
        one_kind: The ends are one kind of node, though they have names such as user and item.
        format, delimiter, header, comments, decimal, encoding, node_id: See `FileOptions`.

    >>> to_graph([("a", "b"), ("b", "a"), ("b", "c", 0.5)])
    <Graph: 3 nodes, 2 edges, total weight 2.5>
    """
    meaning = GraphOptions(repeats, source_type, target_type, bipartite, ignore_nodes, max_degree)
    return load_graph(graph, FileOptions(source, target, weight, time, **file_options), meaning)


def load_graph(graph: Any, reading: FileOptions, meaning: GraphOptions) -> Graph:
    """`to_graph`, with its options checked."""
    if not isinstance(reading.weight, Hashable) and not is_graph_of("igraph", graph):
        raise InputError("weight names a column or an attribute; only igraph takes a list of them")
    if isinstance(graph, str | os.PathLike):
        from warmcut.adapters.files.read import read_graph

        return read_graph(graph, reading, meaning)[0]
    reading.refuse_text_options(f"a {type(graph).__name__}")
    return _from_memory(graph, reading, meaning).without(meaning.ignore_nodes, meaning.max_degree)


def _from_memory(graph: Any, names: ColumnNames, meaning: GraphOptions) -> Graph:
    weight, names_ends = names.weight, names.source is not None or names.target is not None
    if isinstance(graph, Mapping) and isinstance(graph, Set):  # a multigraph's keys are no weights
        raise InputError("pass the NetworkX graph itself, not a view of its edges or nodes")
    if not names_ends and meaning.types is None and is_square_frame(graph):
        numbered = from_matrix(graph.to_numpy(), weight is not None, meaning)
        return Graph(numbered.adjacency, graph.index.tolist())
    if is_table(graph) and not _is_sparse(graph):  # a dok_array is a dict
        return from_edges(table_edges(graph, names).checked(), meaning, names)
    if names_ends:
        raise InputError(f"source and target name columns, and a {type(graph).__name__} has none")
    if isinstance(graph, Graph) or is_graph_of("networkx", graph) or is_graph_of("igraph", graph):
        if meaning.source_type is not None:
            raise InputError(
                "node types are for edge rows; this graph tells its nodes apart itself"
            )
        return _from_graph(graph, weight, meaning.repeats)
    if isinstance(graph, np.ndarray) or _is_sparse(graph):
        return from_matrix(graph, weight is not None, meaning)
    if isinstance(graph, Iterable) and not isinstance(graph, bytes):
        return from_edges(row_edges(list(graph), weight).checked(), meaning, names)
    raise InputError(
        f"cannot read a graph from a {type(graph).__name__}: pass a NetworkX or igraph graph, "
        "an edge table, a list of edges, a matrix or a file's path"
    )


def _from_graph(graph: Any, weight: Any, repeats: str) -> Graph:
    if is_graph_of("networkx", graph):
        return from_networkx(graph, weight, repeats)
    if not isinstance(graph, Graph):
        return from_igraph(graph, weight, repeats)
    if weight is not None:
        return graph
    source, target, _ = graph.pairs()
    unweighted = Graph.from_positions(graph.ids, source, target, None, repeats)
    return Graph(unweighted.adjacency, graph.ids, graph.ignored)


def _is_sparse(value: object) -> bool:
    return "scipy.sparse" in sys.modules and bool(sys.modules["scipy.sparse"].issparse(value))
