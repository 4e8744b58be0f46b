"""`cluster`: from any graph, through one of the methods, to labels under the user's ids."""

from collections.abc import Hashable, Iterable
from typing import Any, Literal, Unpack

from warmcut.adapters.files.options import FileKeywords, FileOptions
from warmcut.adapters.libraries import is_instance
from warmcut.adapters.load import load_graph
from warmcut.adapters.options import GraphOptions
from warmcut.adapters.results.clustering import Clustering
from warmcut.core.base.choices import MethodName, ObjectiveName, Rounding
from warmcut.core.base.errors import InputError
from warmcut.core.base.progress import Progress, reporting_to
from warmcut.core.methods.options import MethodOptions
from warmcut.core.methods.solve import solve


def cluster(
    graph: Any,
    k: int | None = None,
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
    objective: ObjectiveName = "normalized",
    method: MethodName = "compressive",
    resolution: float = 1.0,
    min_cluster_size: int = 1,
    iterations: int | None = None,
    sample: int | Literal["all"] | None = None,
    rounding: Rounding | None = None,
    seed: int = 0,
    progress: Progress | None = None,
    time: str | None = None,
    initial: Any = None,
    pinned: Any = None,
    attributes: Any = None,
    **file_options: Unpack[FileKeywords],
) -> Clustering:
    """Cluster a NetworkX or igraph graph, an edge table, a list of edges, a matrix or a file.

    `weight` to `max_degree`, `time` and a file's options, such as `header`, are those of
    `to_graph`. A Dask DataFrame of edges is clustered where it is, by the current Dask client.

    Args:
        k: The number of clusters. None chooses it, and makes every cluster connected.
        objective: "normalized" for communities, or "ratio" for the least ratio cut.
        method: "compressive", or a published one for reference: "textbook" or "exact".
        resolution: Modularity's resolution. Above 1, `k=None` gives more and smaller clusters.
        min_cluster_size: With `k=None`, smaller clusters join a neighbour. Islands have none.
        iterations: Of the Leiden algorithm. None is 1 on most large graphs; 3 add up to 0.7% of
            modularity, in about twice as long.
        sample: How many nodes "textbook" gives to k-means, or "all".
        rounding: How "exact" rounds: "kmeans", "projective", "fiedler" or "sdp".
        seed: The same input and seed give the same labels.
        progress: Called with the name of a stage and the share of it that is done.
        initial: An earlier result: a Clustering, a mapping from node to cluster id, or a labels
            file. Clusters keep its ids, and a node moves only where that gains enough.
        pinned: In the same forms, nodes that must be in these clusters.
        attributes: Numbers that describe the nodes, such as word counts or an embedding: a dense
            or sparse matrix, a table or mapping by node, a file, or the name of a NetworkX or
            igraph attribute. The result's `trust` says how far they counted.

    >>> triangles = [(0, 1), (1, 2), (2, 0), (2, 3), (3, 4), (4, 5), (5, 3)]
    >>> cluster(triangles).communities()
    [{0, 1, 2}, {3, 4, 5}]
    """
    options = MethodOptions(
        k, objective, method, resolution, min_cluster_size, sample, rounding, seed, iterations
    )
    meaning = GraphOptions(repeats, source_type, target_type, bipartite, ignore_nodes, max_degree)
    reading = FileOptions(source, target, weight, time, **file_options)
    has_labels = initial is not None or pinned is not None
    with reporting_to(progress):
        if is_instance(graph, "dask.dataframe", "DataFrame"):
            if has_labels:
                raise InputError("initial and pinned need the graph on one machine")
            if attributes is not None:
                raise InputError("attributes need the graph on one machine")
            from warmcut.adapters.dask.run import cluster_on_dask

            return cluster_on_dask(graph, reading, meaning, options)
        built = load_graph(graph, reading, meaning)
        if attributes is not None:
            from warmcut.adapters.results.attributed import cluster_attributed

            return cluster_attributed(graph, built, attributes, options, initial, pinned)
        if has_labels:
            from warmcut.adapters.results.given import cluster_from

            return cluster_from(built, options, initial, pinned)
        adjacency, position = built.canonical()
        return Clustering(solve(adjacency, options)[position], built, method=options)
