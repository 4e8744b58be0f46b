"""Clustering in Ladybug, from Python and from Cypher. docs/ladybug.md is the manual."""

from collections.abc import Callable, Hashable, Iterable
from functools import partial
from inspect import Parameter, Signature, signature
from typing import Any, cast

from warmcut.adapters.options import GraphOptions
from warmcut.core.base.extras import needs_extra
from warmcut.databases.attachment import Attachment
from warmcut.databases.database import name_tuple
from warmcut.databases.options import RunOptions
from warmcut.databases.projection import Projection
from warmcut.ladybug.functions import Functions
from warmcut.ladybug.tables import LadybugTables

with needs_extra("ladybug"):
    import ladybug


def project(
    connection: ladybug.Connection,
    relationship: str | Iterable[str],
    *,
    weight: str | None = "weight",
    repeats: str = "sum",
    ignore_nodes: Iterable[Hashable] = (),
    max_degree: int | None = None,
) -> Projection:
    """Choose one or more relationship tables to cluster. A node is (table, primary key).

    Args:
        weight: The property with the weights. Null is 1, and None makes all 1.
        repeats, ignore_nodes, max_degree: As in `warmcut.to_graph`.
    """
    tables = LadybugTables(connection, name_tuple(relationship), weight)
    return Projection(
        tables, GraphOptions(repeats, ignore_nodes=ignore_nodes, max_degree=max_degree)
    )


def register(
    connection: ladybug.Connection,
    *attachments: Attachment,
    property: str | None = "cluster",
    **options: Any,
) -> None:
    """Add the functions warmcut_cluster, _stats, _label, _path and _similar to the database.

    For the tables of one of `attachments`, they answer as of its last `sync`. For other tables they
    start from the labels in `property`, if it holds labels, and write nothing. `options` are those
    of `project` and of `Projection.attach`, and raise `InputError` if they are bad.
    """
    reading = {name: options.pop(name) for name in project.__kwdefaults__ or () if name in options}
    RunOptions.of(**options).mirror()
    functions = Functions(
        connection.database, attachments, partial(project, **reading), property, options
    )
    node = "type STRING, node STRING"
    figures = "nodes INT64, edges INT64, k INT64, modularity DOUBLE"
    signatures: dict[str, tuple[Callable[..., Any], list[Any], str]] = {
        "cluster": (functions.cluster, ["STRING", "INT64"], f"STRUCT({node}, cluster INT64)[]"),
        "stats": (functions.stats, ["STRING", "INT64"], f"STRUCT({figures})"),
        "label": (functions.label, ["STRING"] * 3, "INT64"),
        "path": (functions.path, ["STRING"] * 3, "INT64[]"),
        "similar": (
            functions.similar,
            ["STRING"] * 3 + ["INT64"],
            f"STRUCT({node}, similarity DOUBLE)[]",
        ),
    }
    listing: Any = connection.execute("CALL show_functions() RETURN name")
    present = {name.lower() for (name,) in listing.get_all()}
    for suffix, (function, parameters, result) in signatures.items():
        if (name := f"warmcut_{suffix}") in present:
            connection.remove_function(name)
        # Only k has a meaning for null; elsewhere a null argument gives null.
        nulls = suffix not in ("cluster", "stats")
        body = _without_annotations(function)
        connection.create_function(name, body, parameters, result, default_null_handling=nulls)


def _without_annotations(function: Callable[..., Any]) -> Callable[..., Any]:
    """Ladybug refuses annotations that it has no type for, even when it is given the types."""
    bare: Any = partial(function)
    names = signature(function).parameters
    bare.__signature__ = Signature([Parameter(name, Parameter.POSITIONAL_ONLY) for name in names])
    return cast(Callable[..., Any], bare)
