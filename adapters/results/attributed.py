"""`cluster` with attributes: the rows are matched to the graph's nodes, and the labels to both."""

from typing import Any

import numpy as np
from scipy import sparse

from warmcut.adapters.attributes import ATTRIBUTES, Attributes, read_attributes
from warmcut.adapters.columns import as_list, compact
from warmcut.adapters.graph import Graph
from warmcut.adapters.libraries import is_graph_of
from warmcut.adapters.matrices import is_square_frame
from warmcut.adapters.nodes import NodeIds
from warmcut.adapters.numbering import number_nodes
from warmcut.adapters.options import is_typed, node_text, spellings
from warmcut.adapters.results.clustering import Clustering
from warmcut.adapters.results.given import given_on
from warmcut.core.base.adjacency import Adjacency
from warmcut.core.base.arrays import Indices
from warmcut.core.base.errors import InputError
from warmcut.core.methods.attributed import solve_attributed
from warmcut.core.methods.options import MethodOptions
from warmcut.core.spectral.components import NodeRows


def cluster_attributed(
    host: Any, graph: Graph, attributes: Any, options: MethodOptions, initial: Any, pinned: Any
) -> Clustering:
    """`graph` is what was read from `host`."""
    if not options.is_default_method:
        raise InputError(ATTRIBUTES, " apply only to the default method and objective")
    read = keyed(host, graph, attributes)
    graph, place = _with_nodes(graph, read.nodes)
    adjacency, position = graph.canonical()
    row = np.full(graph.n, -1, np.int32)
    row[position[place[read.given]]] = np.flatnonzero(read.given)
    given = given_on(graph, position, options.k, initial, pinned)
    labels, trust = solve_attributed(adjacency, NodeRows(read.rows, row), options, *given)
    return Clustering(labels[position], graph, trust=trust)


def keyed(host: Any, graph: Graph, attributes: Any) -> Attributes:
    """The attributes, with their nodes as the graph calls them.

    Edge rows cannot tell of a node without edges, so the attributes may. A host that lists its
    nodes has no others.
    """
    read = read_attributes(attributes, host)
    is_matrix = isinstance(host, np.ndarray) or sparse.issparse(host) or is_square_frame(host)
    is_closed = is_matrix or is_graph_of("networkx", host) or is_graph_of("igraph", host)
    ids = compact(graph.nodes if (ids := graph.ids.columns.get(None)) is None else ids)
    if read.nodes is None:
        return read._replace(nodes=_nodes_of_rows(graph, ids, len(read.given), is_closed))
    nodes = compact(read.nodes)
    if isinstance(ids, np.ndarray) and isinstance(nodes, np.ndarray):
        is_known = np.isin(nodes, ids)
    else:
        nodes = as_list(nodes)
        if read.as_text or None not in graph.ids.columns:
            nodes = spelled_as(graph.nodes, nodes)
        is_known = np.fromiter(map(graph.position.__contains__, nodes), np.bool_, len(nodes))
    if graph.edges and not is_known.any():
        ours, theirs = graph.ids.take(range(min(3, graph.n))), as_list(nodes[:3])
        raise InputError(
            ATTRIBUTES, f" are for nodes like {theirs}, but the graph's are like {ours}"
        )
    kept = np.flatnonzero(is_known | (read.given & (not is_closed)))
    if len(kept) == len(nodes):
        return read._replace(nodes=nodes)
    return Attributes(read.rows[kept], read.given[kept], NodeIds(nodes).take(kept))


def spelled_as(known: list[Any], nodes: list[Any]) -> list[Any]:
    """Each of `nodes` as the known node that is written alike, or else as one of their kind."""

    def kind(node: Any) -> tuple[bool, type]:
        return is_typed(node), type(node[1] if is_typed(node) else node)

    def alike(node: Any) -> Any:
        return next((form for form in spellings(node) if kind(form) in kinds), node)

    by_text, kinds = {node_text(node): node for node in known}, set(map(kind, known))
    return [by_text[text] if (text := node_text(n)) in by_text else alike(n) for n in nodes]


def _nodes_of_rows(graph: Graph, ids: Any, count: int, is_closed: bool) -> Any:
    """Row i is the host's node number i, or in edge rows the node with the id i."""
    is_numbered = isinstance(ids, np.ndarray) and ((ids >= 0) & (ids < count)).all()
    advice = "Give the rows their nodes, in a mapping or a table with a column node"
    if is_closed and count != graph.n:
        raise InputError(ATTRIBUTES, f" has {count:,} rows for {graph.n:,} nodes. {advice}")
    if is_closed and is_numbered and (ids != np.arange(count)).any():
        doubt = f"the nodes come as {ids[:3].tolist()}…, so row 0 may be node 0's or the first's"
        raise InputError(ATTRIBUTES, f" is a bare matrix, and {doubt}. {advice}")
    if not is_closed and not is_numbered:
        rule = f"row i is node i, but the nodes are not all among 0 to {count - 1:,}"
        raise InputError(ATTRIBUTES, f" is a bare matrix, whose {rule}. {advice}")
    return ids if is_closed else np.arange(count)


def _with_nodes(graph: Graph, nodes: Any) -> tuple[Graph, Indices]:
    """The graph with those of `nodes` that it lacks, and where each of them is in it."""
    ids, nodes = compact(graph.ids.columns.get(None, [None])), compact(nodes)
    if isinstance(ids, np.ndarray) and isinstance(nodes, np.ndarray):
        everyone, old, place = number_nodes(ids, nodes)
        if len(everyone) == graph.n:
            return graph, np.argsort(old, kind="stable").astype(np.int32)[place]
    else:
        position = dict(graph.position)
        found = [position.setdefault(node, len(position)) for node in as_list(nodes)]
        everyone, old, place = (
            list(position),
            np.arange(graph.n, dtype=np.int32),
            np.array(found, np.int32),
        )
        if len(everyone) == graph.n:
            return graph, place
    rows = graph.adjacency
    start, end = np.zeros((2, len(everyone)), np.int64)
    degree = np.zeros(len(everyone))
    start[old], end[old], degree[old] = rows.start, rows.end, rows.degree
    wider = Adjacency(start, end, old.take(rows.neighbours, mode="clip"), rows.weights, degree)
    return Graph(wider, everyone, graph.ignored), place
