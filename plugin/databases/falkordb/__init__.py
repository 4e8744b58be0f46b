"""Clustering in FalkorDB. docs/falkordb.md is the manual."""

from collections.abc import Hashable, Iterable, Mapping
from typing import Any

from warmcut.adapters.options import GraphOptions
from warmcut.databases.database import name_tuple
from warmcut.databases.projection import Projection
from warmcut.databases.remote.graph import RemoteGraph
from warmcut.falkordb.client import FalkorDBClient
from warmcut.falkordb.query import FalkorDBQuery


def project(
    graph: Any,
    relationship: str | Iterable[str] = (),
    *,
    label: str | Iterable[str] = (),
    key: str | None = None,
    query: str | None = None,
    parameters: Mapping[str, Any] | None = None,
    weight: str | None = "weight",
    repeats: str = "sum",
    ignore_nodes: Iterable[Hashable] = (),
    max_degree: int | None = None,
) -> Projection:
    """Choose what to cluster in a graph from `FalkorDB.select_graph`.

    Args:
        relationship: One or more relationship types. The default is all of them.
        label: One or more node labels. The default is all nodes.
        key: A property that is unique within a label, which makes each node (label, key).
            Without one a node is its `ID`.
        query: In place of `relationship`, Cypher that returns source, target and perhaps weight.
            If it uses $first and $last, it is run once for each such range of node IDs.
        parameters: The query's other parameters.
        weight: The property or column with the weights. Null is 1, and None makes all 1.
        repeats, ignore_nodes, max_degree: As in `warmcut.to_graph`.
    """
    client = FalkorDBClient(graph)
    rows = None if query is None else FalkorDBQuery(client, query, dict(parameters or {}))
    database = RemoteGraph(client, name_tuple(relationship), name_tuple(label), key, weight, rows)
    return Projection(
        database, GraphOptions(repeats, ignore_nodes=ignore_nodes, max_degree=max_degree)
    )
