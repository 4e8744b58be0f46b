"""Clustering in Neo4j. docs/neo4j.md is the manual."""

from collections.abc import Hashable, Iterable, Mapping
from typing import Any

from warmcut.adapters.options import GraphOptions
from warmcut.core.base.errors import InputError, Option
from warmcut.databases.database import name_tuple
from warmcut.databases.projection import Projection
from warmcut.neo4j.client import Neo4jClient
from warmcut.neo4j.graph import Neo4jGraph, Neo4jQuery


def project(
    driver: Any,
    relationship: str | Iterable[str] = (),
    *,
    label: str | Iterable[str] = (),
    key: str | None = None,
    query: str | None = None,
    parameters: Mapping[str, Any] | None = None,
    database: str | None = None,
    outbox: bool = False,
    weight: str | None = "weight",
    repeats: str = "sum",
    ignore_nodes: Iterable[Hashable] = (),
    max_degree: int | None = None,
) -> Projection:
    """Choose what to cluster in Neo4j, with a driver from `neo4j.GraphDatabase.driver`.

    Args:
        relationship: One or more relationship types. The default is all of them.
        label: One or more node labels. The default is all nodes.
        key: A property that is unique within a label, which makes each node (label, key).
            Without one a node is its `id`.
        query: In place of `relationship`, Cypher that returns source, target and perhaps weight.
        parameters: The query's parameters.
        database: The default is the user's home database.
        outbox: Have an APOC trigger note what changes, so that a `sync` reads only that.
        weight: The property or column with the weights. Null is 1, and None makes all 1.
        repeats, ignore_nodes, max_degree: As in `warmcut.to_graph`.

    Returns:
        A `Projection`. Nothing is read until one of its methods is called.

    Raises:
        InputError: For arguments that are bad, or do not go together.
    """
    if outbox and (query is not None or max_degree is not None):
        either = Option("query"), " or ", Option("max_degree")
        raise InputError(Option("outbox"), " cannot tell what has changed for ", *either)
    client = Neo4jClient(driver, database)
    rows = None if query is None else Neo4jQuery(client, query, dict(parameters or {}))
    names = name_tuple(relationship), name_tuple(label)
    return Projection(
        Neo4jGraph(client, *names, key, weight, rows, outbox),
        GraphOptions(repeats, ignore_nodes=ignore_nodes, max_degree=max_degree),
    )
