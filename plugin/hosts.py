"""warmcut in the manner of NetworkX and of igraph."""

from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, Any

from warmcut.adapters.libraries import edge_values, is_graph_of
from warmcut.api import cluster
from warmcut.core.base.errors import InputError

if TYPE_CHECKING:
    import igraph
    import networkx as nx


def spectral_communities(
    G: "nx.Graph",
    k: int | None = None,
    weight: str | None = "weight",
    resolution: float = 1.0,
    seed: Any = 0,
    *,
    attribute: str | None = None,
    **options: Any,
) -> list[set[Any]]:
    """Partition a NetworkX graph into communities, as a list of sets of nodes.

    Args:
        k: The number of communities, or None to choose it. A node without edges is a community
            of its own, beyond these.
        weight: The edge attribute with the weights, or None to give every edge weight 1.
        resolution: Above 1 gives more and smaller communities.
        seed: An integer, a random generator, or None for the global one, as in NetworkX.
        attribute: A node attribute to set to each node's place in the list.
        options: The other options of `warmcut.cluster`, such as `ignore_nodes`.

    Raises:
        InputError: For another kind of graph, a bad weight or a bad option.

    >>> import networkx as nx
    >>> sorted(map(sorted, spectral_communities(nx.barbell_graph(3, 0), k=2)))
    [[0, 1, 2], [3, 4, 5]]
    """
    import networkx as nx

    if not is_graph_of("networkx", G):
        raise InputError(
            f"expected a NetworkX graph, not a {type(G).__name__}; try warmcut.cluster"
        )
    if not hasattr(seed, "__index__"):
        seed = nx.utils.create_py_random_state(seed).randrange(2**31)
    result = cluster(G, k, weight=weight, resolution=resolution, seed=seed, **options)
    if attribute is not None:
        membership = dict(zip(result.nodes, result.membership().tolist(), strict=True))
        nx.set_node_attributes(G, membership, attribute)
    return result.communities()


def community_spectral(
    graph: "igraph.Graph",
    k: int | None = None,
    weights: str | Sequence[float] | None = None,
    *,
    resolution: float = 1.0,
    seed: Any = 0,
    attribute: str | None = None,
    **options: Any,
) -> "igraph.VertexClustering":
    """Partition an igraph graph into communities.

    Args:
        k: The number of communities, or None to choose it. A vertex without edges is a community
            of its own, beyond these.
        weights: An edge attribute's name, one weight for each edge, or None for no weights.
        resolution: Above 1 gives more and smaller communities.
        attribute: A vertex attribute to set to the membership.
        options: The other options of `warmcut.cluster`, such as `ignore_nodes`.

    Returns:
        An `igraph.VertexClustering`, whose modularity uses these weights and this resolution.

    Raises:
        InputError: For another kind of graph, a bad weight or a bad option.
    """
    import igraph

    if not is_graph_of("igraph", graph):
        raise InputError(f"expected an igraph graph, not {graph!r:.60}; try warmcut.cluster")
    if isinstance(weights, str):
        if graph.ecount() and weights not in graph.es.attributes():
            raise InputError(f"no edge has the attribute {weights!r}")
        weights = edge_values(graph, weights) if graph.ecount() else None
    elif isinstance(weights, Iterable):
        weights = list(weights)
    result = cluster(graph, k, weight=weights, resolution=resolution, seed=seed, **options)
    membership = result.membership().tolist()
    if attribute is not None:
        graph.vs[attribute] = membership
    scoring = {"weights": weights, "resolution": resolution}
    return igraph.VertexClustering(graph, membership, modularity_params=scoring)


def register() -> None:
    """Add `igraph.Graph.community_spectral` and `networkx.community.spectral_communities`."""
    import igraph
    import networkx as nx

    igraph.Graph.community_spectral = community_spectral
    nx.community.spectral_communities = spectral_communities
