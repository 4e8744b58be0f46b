"""Anything that holds a graph, as a Graph."""

import os
import sys
from collections.abc import Hashable, Iterable, Mapping, Set
from typing import Any

import numpy as np

from warmcut.adapters.graph import Graph
from warmcut.adapters.libraries import from_igraph, from_networkx, is_graph_of
from warmcut.adapters.matrices import from_matrix, from_square_frame, is_square_frame
from warmcut.adapters.options import GraphOptions
from warmcut.adapters.tables import from_rows, from_table, is_table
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
) -> Graph:
    """Read a NetworkX or igraph graph, an edge table, a list of edges, a matrix or a file.

    Args:
        weight: The column or attribute with the weights; None gives every edge row weight 1.
        repeats: Whether the rows of one pair add up ("sum") or replace each other ("last").
        source, target: The columns with an edge's ends, if they have unusual names.
        source_type, target_type: Make each node a pair (type, id), so that user 17 is not item 17.
        bipartite: Short for the types "source" and "target".
        ignore_nodes: Nodes whose edges are left out, such as a placeholder id.
        max_degree: Leave out the edges of every node with more neighbours than this.

    >>> to_graph([("a", "b"), ("b", "a"), ("b", "c", 0.5)])
    <Graph: 3 nodes, 2 edges, total weight 2.5>
    """
    meaning = GraphOptions(repeats, source_type, target_type, bipartite, ignore_nodes, max_degree)
    types = meaning.types
    if not isinstance(weight, Hashable) and not is_graph_of("igraph", graph):
        raise InputError("weight names a column or an attribute; only igraph takes a list of them")
    if isinstance(graph, Mapping) and isinstance(graph, Set):  # a multigraph's keys are no weights
        raise InputError("pass the NetworkX graph itself, not a view of its edges or nodes")
    if isinstance(graph, str | os.PathLike):
        from warmcut.adapters.files.options import FileOptions
        from warmcut.adapters.files.read import read_graph

        built, _ = read_graph(graph, FileOptions(source, target, weight), types, repeats)
    elif source is None and target is None and types is None and is_square_frame(graph):
        built = from_square_frame(graph, weight is not None, repeats)
    elif is_table(graph) and not _is_sparse(graph):  # a dok_array is a dict
        built = from_table(graph, source, target, weight, types, repeats)
    elif source is not None or target is not None:
        raise InputError(f"source and target name columns, and a {type(graph).__name__} has none")
    elif isinstance(graph, Graph) or is_graph_of("networkx", graph) or is_graph_of("igraph", graph):
        if source_type is not None:
            raise InputError(
                "node types are for edge rows; this graph tells its nodes apart itself"
            )
        built = _from_graph(graph, weight, repeats)
    elif isinstance(graph, np.ndarray) or _is_sparse(graph):
        built = from_matrix(graph, weight is not None, types, repeats)
    elif isinstance(graph, Iterable) and not isinstance(graph, bytes):
        built = from_rows(list(graph), weight, types, repeats)
    else:
        raise InputError(
            f"cannot read a graph from a {type(graph).__name__}: pass a NetworkX or igraph graph, "
            "an edge table, a list of edges, a matrix or a file's path"
        )
    return built.without(meaning.ignore_nodes, max_degree)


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
