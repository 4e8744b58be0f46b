import pickle

import igraph
import networkx as nx
import numpy as np
import pytest
import synthetic

from warmcut import Clustering, WarmcutError, to_graph


@pytest.fixture(scope="module")
def graph():
    graph = nx.les_miserables_graph()
    graph.add_node("<alone>")
    return graph


@pytest.fixture(scope="module")
def parts(graph):
    """Clusters under ids with gaps, as a live graph's are."""
    found = nx.community.greedy_modularity_communities(graph, "weight")[:-1]
    return {10**12 * place + 3: set(part) for place, part in enumerate(found)}


@pytest.fixture
def result(graph, parts):
    label = {node: cluster for cluster, part in parts.items() for node in part}
    return Clustering(np.array([label.get(node, -1) for node in graph]), to_graph(graph))


def test_a_node_without_edges_is_in_no_cluster_but_in_the_partition(graph, parts, result):
    assert result.sizes == {cluster: len(part) for cluster, part in parts.items()}
    assert (result.k, result.to_dict()["<alone>"]) == (len(parts), -1)
    assert result.communities() == [*parts.values(), {"<alone>"}]
    assert result.to_arrow().to_pydict() == {"node": list(graph), "cluster": list(result.labels)}


def test_scores_match_networkx(graph, parts, result):
    cuts = np.array([nx.cut_size(graph, part, weight="weight") for part in parts.values()])
    volumes = [nx.volume(graph, part, "weight") for part in parts.values()]
    assert result.modularity == pytest.approx(nx.community.modularity(graph, result.communities()))
    assert result.ratio_cut == pytest.approx(sum(cuts / list(map(len, parts.values()))))
    assert result.normalized_cut == pytest.approx(sum(cuts / volumes))


def test_the_summary_matches_networkx(graph, parts, result):
    summary = result.summary(top=2)
    assert [row.size for row in summary] == sorted(result.sizes.values(), reverse=True)
    for row in summary:
        part = parts[row.cluster]
        assert row.conductance == pytest.approx(nx.conductance(graph, part, weight="weight"))
        inside = dict(graph.subgraph(part).degree(weight="weight"))
        assert [inside[node] for node in row.top_members] == sorted(inside.values())[:-3:-1]
        ties = {
            cluster: nx.cut_size(graph, part, other, "weight")
            for cluster, other in parts.items()
            if cluster != row.cluster
        }
        expected = sorted(filter(None, ties.values()))[:-3:-1]
        assert [ties[cluster] for cluster in row.neighbours] == expected
    assert "Valjean (36, 46.8%)" in str(summary)
    assert summary.to_arrow()["size"].to_pylist() == [row.size for row in summary]


def test_ids_stay_text_in_a_notebook():
    page = Clustering(np.array([0, 0]), to_graph([("<b>", "&")])).summary()._repr_html_()
    assert "&lt;b&gt;" in page
    assert "<b>" not in page


def test_the_graph_is_not_made_until_a_score_needs_it():
    made = []

    def make():
        made.append(to_graph([("a", "b")]))
        return made[-1]

    result = Clustering(
        np.array([5, 5]), make, nodes=lambda: ["a", "b"], events=[{"type": "birth"}]
    )
    assert repr(result) == "<Clustering: 2 nodes in 1 cluster of 2>"
    assert (result.communities(), made) == ([{"a", "b"}], [])
    assert (result.modularity, result.ratio_cut, len(made)) == (0, 0, 1)
    copy = pickle.loads(pickle.dumps(result))
    assert (copy.to_dict(), copy.events, copy.graph.edges) == ({"a": 5, "b": 5}, result.events, 1)


def test_a_result_without_a_graph_says_so():
    with pytest.raises(WarmcutError, match="holds only labels"):
        _ = Clustering(np.array([0]), nodes=["a"]).modularity


def test_ids_that_no_arrow_type_holds_become_text():
    for nodes in [1, "a"], [(0, 1), (1, 1)], [2**70, 1]:
        column = Clustering(np.array([0, 0]), nodes=nodes).to_arrow()["node"]
        assert column.to_pylist() == list(map(str, nodes))


def test_typed_nodes_may_come_in_any_order():
    table = Clustering(np.zeros(3, int), nodes=[("u", 1), ("i", 1), ("u", 2)]).to_arrow()
    assert table["node"].to_pylist() == ["u:1", "i:1", "u:2"]
    assert table["id"].to_pylist() == [1, 1, 2]


def test_a_node_between_two_clusters_is_the_least_sure():
    barbell = to_graph(list(nx.barbell_graph(5, 1).edges))
    result = Clustering(np.array([0] * 6 + [1] * 5), barbell)
    assert result.nodes[result.confidence.argmin()] == 5
    assert 0 <= result.confidence.min() < result.confidence.max() <= 1


def test_labels_can_be_set_as_node_attributes(graph, result):
    ours, theirs = graph.copy(), igraph.Graph.from_networkx(graph, vertex_attr_hashable="name")
    for host in ours, theirs:
        result.annotate(host, "group")
    assert dict(ours.nodes(data="group")) == result.to_dict()
    assert theirs.vs["group"] == result.labels.tolist()


def test_the_plot_shows_sizes_matrix_and_spectrum(graph, result, tmp_path):
    sizes, matrix, spectrum, _ = result.plot(tmp_path / "clusters.png").axes
    assert (tmp_path / "clusters.png").read_bytes().startswith(b"\x89PNG")
    assert [bar.get_height() for bar in sizes.patches] == [row.size for row in result.summary()]
    assert matrix.images[0].get_array().sum() == 2 * graph.size("weight")
    expected = nx.normalized_laplacian_spectrum(graph)[1:]  # less the node without edges
    np.testing.assert_allclose(spectrum.lines[0].get_ydata(), expected, atol=1e-9)


def test_the_plot_of_a_large_graph_has_its_weight_on_the_diagonal():
    source, target, truth = synthetic.blocks(6000, 50, mixing=0.1)
    result = Clustering(truth, to_graph({"source": source, "target": target}))
    image = result.plot().axes[1].images[0].get_array().filled(0)
    blocks = image.reshape(50, 6, 50, 6).sum(axis=(1, 3))
    assert blocks.trace() / blocks.sum() == pytest.approx(0.9, abs=0.01)


def test_a_result_is_looked_up_by_node_and_by_cluster(result, graph, parts):
    assert len(result) == len(graph)
    for cluster, part in parts.items():
        assert result.members(cluster) == [node for node in graph if node in part]
        assert {result[node] for node in part} == {cluster}
    assert (result["<alone>"], result.members(4)) == (-1, [])
    assert "Valjean" in result
    assert "Nobody" not in result
    with pytest.raises(KeyError, match="Nobody"):
        result["Nobody"]
    with pytest.raises(TypeError, match="not iterable"):
        list(result)
    assert result.to_pandas().set_index("node")["cluster"].to_dict() == result.to_dict()
