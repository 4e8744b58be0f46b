"""A partition in any of its usual forms, checked against the nodes of a graph."""

import os
from collections.abc import Collection, Hashable, Iterable, Sequence
from itertools import chain
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from warmcut.adapters.graph import Graph
from warmcut.adapters.headers import find_column
from warmcut.adapters.libraries import igraph_ids, is_graph_of
from warmcut.adapters.options import is_missing, node_text
from warmcut.adapters.results.clustering import Clustering
from warmcut.adapters.tables import is_table, to_table
from warmcut.core.base.arrays import Indices
from warmcut.core.base.errors import InputError


class Labelling(NamedTuple):
    """Node i of the graph is in the cluster `names[codes[i]]`, or in none if its code is -1."""

    codes: Indices
    names: list[Any]


def to_labelling(
    graph: Graph,
    labels: Any,
    node_column: str | None = None,
    cluster_column: str | None = None,
    encoding: str = "utf-8",
) -> Labelling:
    """Read a Clustering, a mapping, a list of sets, one label a node, a table or a labels file.

    None, NaN and -1 mean no cluster, and so does leaving a node out.
    """
    if isinstance(labels, str | os.PathLike):
        from warmcut.adapters.files.labels import read_labels

        return read_labels(graph, labels, node_column, cluster_column, encoding)
    if isinstance(labels, Clustering):
        if labels.ids is graph.ids or labels.nodes == graph.nodes:
            return _aligned(graph, labels.labels)
        return by_node(graph, labels.nodes, labels.labels.tolist())
    if hasattr(labels, "membership"):  # igraph's and leidenalg's clusterings
        return _from_vertices(graph, labels)
    if isinstance(labels, pa.Array | pa.ChunkedArray):
        labels = labels.to_pylist()
    if hasattr(labels, "items") and not hasattr(labels, "columns"):  # a dict or a pandas Series
        pairs = list(labels.items())
        return by_node(graph, [node for node, _ in pairs], [label for _, label in pairs])
    if is_table(labels) and hasattr(labels, "columns"):
        return _from_table(graph, labels, node_column, cluster_column)
    if not isinstance(labels, Iterable):
        raise InputError(
            f"cannot read labels from a {type(labels).__name__}: pass a Clustering, a dict from "
            "node to cluster, a list of sets, or one label for each node"
        )
    items: Any = labels if isinstance(labels, np.ndarray) else list(labels)
    if isinstance(items, np.ndarray) and items.shape == (graph.n, 1):
        items = items[:, 0]
    if len(items) and all(isinstance(x, Collection) and not isinstance(x, str) for x in items):
        numbers = [number for number, members in enumerate(items) for _ in members]
        return by_node(graph, list(chain.from_iterable(items)), numbers)
    return _aligned(graph, items)


def by_node(graph: Graph, nodes: Sequence[Hashable], labels: Sequence[Any]) -> Labelling:
    positions = np.fromiter((graph.position.get(node, -1) for node in nodes), np.int64, len(nodes))
    return by_position(graph, positions, nodes, labels)


def by_position(graph: Graph, positions: Any, nodes: Any, labels: Any) -> Labelling:
    """`labels[j]` is the cluster of `nodes[j]`, which is at `positions[j]`, or unknown if -1."""
    given, names = _encode(labels)
    # A node without edges is in no edge list, so it may be unknown if it has no cluster.
    if len(unknown := np.flatnonzero((positions < 0) & (given >= 0))):
        raise InputError(
            f"the labels name {some([nodes[at] for at in unknown[:5]], len(unknown))} "
            f"that the graph lacks; its nodes are like {graph.ids.take(range(min(3, graph.n)))}"
        )
    positions, given = positions[positions >= 0], given[positions >= 0]
    codes = np.full(graph.n, -1, np.int32)
    codes[positions] = given
    if len(torn := np.unique(positions[codes[positions] != given])):
        named = some(graph.ids.take(torn[:5]), len(torn))
        raise InputError(f"the labels put {named} in more than one cluster")
    return Labelling(codes, names)


def some(nodes: list[Any], count: int) -> str:
    listed = ", ".join(f"{node!r:.60}" for node in nodes) + ", …" * (count > len(nodes))
    return f"{count:,} node{'s' * (count > 1)} ({listed})"


def _from_vertices(graph: Graph, clustering: Any) -> Labelling:
    """By the vertices' names where the graph has such nodes, and otherwise by position."""
    host: Any = getattr(clustering, "graph", None)
    if not is_graph_of("igraph", host):
        return _aligned(graph, clustering.membership)
    converted = "_nx_name" in host.vs.attributes()  # by `Graph.from_networkx`
    vertices = igraph_ids(host).to_list()
    names = host.vs["_nx_name"] if converted else vertices
    if vertices == graph.nodes == names or {*names} != {*graph.nodes}:
        return _aligned(graph, clustering.membership)
    if not converted and names == [*range(graph.n)]:
        raise InputError(
            "the vertices have no names, and the graph's nodes are their numbers in another order. "
            "Pass the membership to match by position, or dict(enumerate(membership)) by number"
        )
    return by_node(graph, names, clustering.membership)


def _from_table(graph: Graph, labels: Any, node: str | None, cluster: str | None) -> Labelling:
    table = to_table(labels)
    names = table.column_names
    node = find_column(names, node or "node")
    others = [name for name in names if name != node]
    cluster = find_column(names, cluster or (others[0] if len(others) == 1 else "cluster"))
    nodes, clusters = table[node].to_pylist(), table[cluster].to_pylist()
    if not all(node in graph.position for node in nodes):  # `to_arrow` writes typed ids as text
        by_text = {node_text(node): node for node in graph.nodes}
        nodes = [by_text.get(node, node) for node in nodes]
    return by_node(graph, nodes, clusters)


def _aligned(graph: Graph, labels: Any) -> Labelling:
    if len(labels) != graph.n:
        raise InputError(f"there are {len(labels):,} labels for {graph.n:,} nodes")
    return Labelling(*_encode(labels))


def _encode(labels: Any) -> tuple[Indices, list[Any]]:
    if isinstance(labels, np.ndarray) and labels.dtype.kind in "biuf":
        distinct, places = np.unique(labels, return_inverse=True)
        codes, names = _encode(distinct.tolist())
        return codes[places], names
    try:
        names = [name for name in dict.fromkeys(labels) if not is_missing(name) and name != -1]
    except TypeError as error:
        raise InputError(f"a cluster's name must be a number or text: {error}") from None
    code = {name: number for number, name in enumerate(names)}
    return np.fromiter((code.get(label, -1) for label in labels), np.int32, len(labels)), names
