"""`warmcut.cluster` for a Dask DataFrame."""

from typing import Any

from warmcut.core.base.extras import needs_extra

with needs_extra("dask"):
    from warmcut.adapters.dask.ignoring import without
    from warmcut.adapters.dask.load import load
    from warmcut.adapters.dask.method import solve
    from warmcut.adapters.dask.result import ShardedClustering
    from warmcut.adapters.dask.workers import Workers

from warmcut.adapters.files.options import FileOptions
from warmcut.adapters.options import GraphOptions
from warmcut.core.base.errors import InputError
from warmcut.core.methods.options import MethodOptions


def cluster_on_dask(
    edges: Any, reading: FileOptions, meaning: GraphOptions, options: MethodOptions
) -> ShardedClustering:
    """Run the default method on the cluster of the current Dask client."""
    if not options.is_default_method:
        raise InputError("only the default method and objective run on Dask")
    reading.refuse_text_options("a Dask DataFrame")
    level, shards = load(Workers(), edges, reading, meaning)
    level = without(level, shards, meaning)
    return ShardedClustering(level, shards, solve(level, options))
