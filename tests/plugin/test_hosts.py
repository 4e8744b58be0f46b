import random
import subprocess
import sys

import igraph
import networkx as nx
import numpy as np
import pytest

import warmcut

# Two triangles without weights; with them, the three rungs between the triangles.
PRISM = [(0, 1), (1, 2), (2, 0), (3, 4), (4, 5), (5, 3), (0, 3), (1, 4), (2, 5)]
WEIGHTS = [1] * 6 + [50] * 3


@pytest.mark.parametrize("kind", [nx.Graph, nx.DiGraph, nx.MultiGraph, nx.MultiDiGraph])
def test_networkx_gets_a_partition_as_a_list_of_sets(kind):
    graph = kind(nx.ring_of_cliques(4, 5))
    graph.add_node("alone")
    communities = warmcut.spectral_communities(graph, attribute="group")
    assert communities.pop() == {"alone"}
    assert sorted(communities, key=min) == [set(range(n, n + 5)) for n in (0, 5, 10, 15)]
    assert all(node in communities[graph.nodes[node]["group"]] for node in range(20))


@pytest.mark.parametrize("seed", [None, 3, np.int64(3), random.Random(3), np.random.default_rng(3)])
def test_networkx_weights_and_seeds(seed):
    graph = nx.Graph((u, v, {"w": weight}) for (u, v), weight in zip(PRISM, WEIGHTS, strict=True))
    communities = warmcut.spectral_communities(graph, 3, weight="w", seed=seed)
    assert sorted(communities, key=min) == [{0, 3}, {1, 4}, {2, 5}]


@pytest.mark.parametrize("weights", ["weight", WEIGHTS, np.array(WEIGHTS), iter(WEIGHTS)])
def test_igraph_takes_weights_as_its_own_methods_do(weights):
    graph = igraph.Graph(7, PRISM, edge_attrs={"weight": WEIGHTS})
    found = warmcut.community_spectral(graph, 3, weights, attribute="group")
    assert isinstance(found, igraph.VertexClustering)
    assert sorted(found) == [[0, 3], [1, 4], [2, 5], [6]]
    assert found.modularity == pytest.approx(graph.modularity(found.membership, WEIGHTS))
    assert graph.vs["group"] == found.membership


def test_igraph_uses_no_weights_unless_asked():
    graph = igraph.Graph(
        PRISM, edge_attrs={"weight": WEIGHTS}, vertex_attrs={"name": list("fcadbe")}
    )
    assert sorted(warmcut.community_spectral(graph, 2)) == [[0, 1, 2], [3, 4, 5]]
    for weights, message in ("w", "attribute 'w'"), ([1], "9 edges but 1 weights"):
        with pytest.raises(warmcut.InputError, match=message):
            warmcut.community_spectral(graph, 2, weights)


def test_graphs_without_edges():
    assert warmcut.spectral_communities(nx.Graph()) == []
    assert warmcut.spectral_communities(nx.empty_graph(2)) == [{0}, {1}]
    assert warmcut.community_spectral(igraph.Graph(2)).membership == [0, 1]


def test_only_register_patches_the_hosts():
    script = """
import sys, warmcut
assert not {"networkx", "igraph", "scipy", "numba"} & set(sys.modules)
warmcut.spectral_communities
import igraph, networkx as nx
assert not hasattr(igraph.Graph, "community_spectral")
assert not hasattr(nx.community, "spectral_communities")
warmcut.register()
assert len(igraph.Graph.Famous("Zachary").community_spectral(2)) == 2
assert len(nx.community.spectral_communities(nx.karate_club_graph(), 2)) == 2
"""
    subprocess.run([sys.executable, "-c", script], check=True)


def test_igraphs_method_names_a_wrong_argument():
    with pytest.raises(warmcut.InputError, match="expected an igraph graph"):
        warmcut.community_spectral(nx.path_graph(3))
    with pytest.raises(warmcut.InputError, match="must be a list"):
        warmcut.community_spectral(igraph.Graph.Ring(3), weights=3)


def test_the_hosts_take_the_options_of_cluster():
    graph = nx.Graph([*PRISM[:6], *((6, node) for node in range(6))])
    assert warmcut.spectral_communities(graph, ignore_nodes=6) == [{0, 1, 2}, {3, 4, 5}, {6}]
    clusters = warmcut.community_spectral(igraph.Graph(graph.edges), max_degree=5, seed=None)
    assert clusters.membership == [0, 0, 0, 1, 1, 1, 2]
    assert warmcut.certify(graph, [{0, 1, 2}, {3, 4, 5}], max_degree=5).ratio_cut == 0
