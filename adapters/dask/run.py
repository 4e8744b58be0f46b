"""`warmcut.cluster` for a Dask DataFrame."""

from collections.abc import Hashable, Iterable
from typing import Any

from warmcut.core.base.extras import needs_extra

with needs_extra("dask"):
    from warmcut.adapters.dask.ignoring import without
    from warmcut.adapters.dask.load import load
    from warmcut.adapters.dask.method import solve
    from warmcut.adapters.dask.result import ShardedClustering
    from warmcut.adapters.dask.workers import Workers

from warmcut.adapters.nodes import node_types
from warmcut.core.base.checks import check_choice, check_integer
from warmcut.core.base.errors import InputError
from warmcut.core.methods.options import MethodOptions


def cluster_on_dask(
    edges: Any,
    options: MethodOptions,
    *,
    weight: Any,
    repeats: str,
    source: str | None,
    target: str | None,
    source_type: str | None,
    target_type: str | None,
    bipartite: bool,
    ignore_nodes: Iterable[Hashable] | None,
    max_degree: int | None,
) -> ShardedClustering:
    """Run the default method on the cluster of the current Dask client."""
    if (options.method, options.objective) != ("compressive", "normalized"):
        raise InputError("only the default method and objective run on Dask")
    if max_degree is not None:
        check_integer("max_degree", max_degree, least=1)
    check_choice("repeats", repeats, ("sum", "last"))
    types = node_types(source_type, target_type, bipartite)
    level, shards = load(Workers(), edges, (source, target, weight), types, repeats)
    level = without(level, shards, ignore_nodes, max_degree)
    return ShardedClustering(level, shards, solve(level, options))
