"""What `warmcut.cluster` promises of its default method."""

import os
import random
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import igraph
import networkx as nx
import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.ndimage import gaussian_filter
from sklearn.datasets import load_sample_image, make_blobs, make_circles
from sklearn.feature_extraction.image import img_to_graph
from sklearn.metrics import adjusted_rand_score, roc_auc_score
from synthetic import blocks

import warmcut

AWKWARD = {
    "clique": nx.complete_graph(60),
    "star": nx.star_graph(200),
    "path": nx.path_graph(300),
    "cycle": nx.cycle_graph(64),
    "grid": nx.grid_2d_graph(15, 15),
    "bipartite": nx.complete_bipartite_graph(20, 35),
    "tree": nx.balanced_tree(3, 4),
    "lollipop": nx.lollipop_graph(30, 40),
    "pairs": nx.Graph([(2 * i, 2 * i + 1) for i in range(40)]),
}


def table(source, target, **more):
    return pa.table({"source": source, "target": target, **more})


def triangles(count, first=0):
    nodes = np.arange(3 * count)
    return first + nodes, first + nodes // 3 * 3 + (nodes + 1) % 3


def is_connected(graph, result):
    return all(nx.is_connected(graph.subgraph(part)) for part in result.communities())


@pytest.mark.parametrize("objective", ["normalized", "ratio"])
@pytest.mark.parametrize("name", AWKWARD)
def test_awkward_graphs_get_exactly_k_clusters(name, objective):
    graph = AWKWARD[name]
    for k in (1, 2, 7, len(graph) // 2, len(graph) - 1, len(graph)):
        assert set(warmcut.cluster(graph, k, objective=objective).labels) == set(range(k))
    assert is_connected(graph, warmcut.cluster(graph, objective=objective))


@given(
    st.lists(st.tuples(st.integers(0, 12), st.integers(13, 20), st.floats(1e-9, 1e9)), min_size=1),
    st.sampled_from(["normalized", "ratio"]),
    st.data(),
)
def test_any_graph_gets_exactly_k_clusters(edges, objective, data):
    k = data.draw(st.integers(1, len({node for edge in edges for node in edge[:2]})))
    assert set(warmcut.cluster(edges, k, objective=objective).labels) == set(range(k))


@pytest.mark.parametrize("k", [None, 30])
@pytest.mark.parametrize("nodes", [3000, 30_000])
def test_planted_clusters_are_found(nodes, k):
    source, target, truth = blocks(nodes, 30, mixing=0.4)
    result = warmcut.cluster(table(source, target), k)
    assert result.k == 30
    assert adjusted_rand_score(truth, result.labels) > 0.99


@pytest.mark.parametrize(
    "sizes",
    [(1800, 200), (3000, 300, 100), (2000, 500, 200, 100, 50), 900 // np.arange(1, 151)],
)
def test_a_large_cluster_is_not_cut_up_at_the_cost_of_small_ones(sizes):
    rng = np.random.default_rng(1)
    truth, bounds = np.repeat(range(len(sizes)), sizes), np.cumsum([0, *sizes])
    source = rng.integers(len(truth), size=6 * len(truth))
    inside = rng.integers(bounds[truth[source]], bounds[truth[source] + 1])
    target = np.where(rng.random(len(source)) < 0.15, rng.permutation(source), inside)
    result = warmcut.cluster(table(source, target), len(sizes))
    assert adjusted_rand_score(truth[result.nodes], result.labels) > 0.95


@pytest.mark.parametrize(
    ("points", "truth"),
    [
        make_circles(1500, noise=0.06, factor=0.5, random_state=1),
        make_blobs([1500, 300, 150], centers=[[0, 0], [6, 0], [0, 6]], random_state=1),
        make_blobs([1500, 300, 40], centers=[[0, 0], [30, 0], [0, 30]], random_state=1),
    ],
)
def test_shapes_are_cut_where_they_are_thinnest(points, truth):
    result = warmcut.cluster(warmcut.knn_graph(points), truth.max() + 1)
    assert adjusted_rand_score(truth, result.labels) > 0.95


@pytest.mark.parametrize(
    ("sizes", "apart"),
    [([2000, 200], 6), ([5000, 100], 8), ([5000, 500, 500], 6), ([5000, 200], 100)],
)
def test_small_clear_groups_are_kept(sizes, apart):
    centres, k = [[0, 0], [apart, 0], [0, apart]][: len(sizes)], len(sizes)
    points, truth = make_blobs(sizes, centers=centres, random_state=0)
    graph = warmcut.knn_graph(points, 9)
    live = warmcut.LiveClustering.from_graph(graph, k)
    estimator = warmcut.SpectralClustering(k, affinity="nearest_neighbors", random_state=0)
    for labels in (
        *(warmcut.cluster(graph, k, seed=seed).labels for seed in range(5)),
        warmcut.cluster(graph, k, method="exact").labels,
        live.labels(range(len(truth))),
        estimator.fit_predict(points),
    ):
        assert adjusted_rand_score(truth, labels) > 0.95


def test_segments_follow_the_outlines_in_an_image():
    rows, columns = np.mgrid[:70, :90]
    discs = [(15, 20, 6), (45, 30, 15), (25, 65, 10), (58, 75, 4)]
    truth = sum(c * (np.hypot(rows - y, columns - x) < r) for c, (y, x, r) in enumerate(discs, 1))
    graph = img_to_graph((truth > 0) + np.random.default_rng(0).normal(0, 0.05, truth.shape))
    graph.data = np.exp(-2 * graph.data / graph.data.std()) + 1e-6
    result = warmcut.cluster(graph, 5)
    assert adjusted_rand_score(truth.ravel(), result.labels) > 0.99
    assert result.normalized_cut < 2 * warmcut.cluster(graph, 5, method="exact").normalized_cut


@pytest.mark.parametrize(("photo", "k"), [("flower.jpg", 8), ("china.jpg", 2), ("china.jpg", 3)])
def test_specks_in_a_photograph_do_not_void_its_outlines(photo, k):
    grey = gaussian_filter(load_sample_image(photo).mean(2) / 255, 2)[::5, ::5]
    graph = img_to_graph(grey)
    graph.data = np.exp(-10 * graph.data / graph.data.std()) + 1e-6
    exact = warmcut.cluster(graph, k, method="exact")
    assert warmcut.cluster(graph, k).normalized_cut < 2 * exact.normalized_cut


def test_hubs_do_not_make_the_true_k_worse_than_a_chosen_one():
    source, target, truth = blocks(10_000, 25, degree=8, mixing=0.15)
    hubs = np.repeat(10_000 + np.arange(40), 500)
    spokes = np.random.default_rng(0).integers(10_000, size=len(hubs))
    edges = table(np.r_[source, hubs], np.r_[target, spokes])
    for seed in range(4):
        chosen, given = (warmcut.cluster(edges, k, seed=seed) for k in (None, 25))
        scores = [
            adjusted_rand_score(truth[r.nodes[:-40]], r.labels[:-40]) for r in (chosen, given)
        ]
        assert scores[1] > scores[0] - 0.02


@pytest.mark.parametrize("k", [2, 3, 8, 60])
@pytest.mark.parametrize(
    "graph",
    [nx.grid_2d_graph(40, 50), nx.random_labeled_tree(2000, seed=0), nx.star_graph(100)],
)
def test_the_clusters_of_a_connected_graph_are_connected(graph, k):
    assert is_connected(graph, warmcut.cluster(graph, k))


def test_a_dangling_pair_with_a_heavy_edge_is_no_cluster():
    source, target, truth = blocks(1000, 2, mixing=0.5)
    weight = np.r_[np.full(len(source), 4), 1, 8]
    edges = table(np.r_[source, 0, 1000], np.r_[target, 1000, 1001], weight=weight)
    assert adjusted_rand_score(truth, warmcut.cluster(edges, 2).labels[:1000]) > 0.9


@pytest.mark.parametrize("small", [nx.path_graph(2), nx.complete_graph(5), nx.path_graph(50)])
def test_a_component_beside_a_random_graph_is_one_of_k(small):
    graph = nx.disjoint_union(nx.gnm_random_graph(2000, 20_000, seed=1), small)
    for seed in range(3):
        assert warmcut.cluster(graph, 2, seed=seed).sizes == {0: 2000, 1: len(small)}


@pytest.mark.parametrize("part", [nx.path_graph(20), nx.complete_graph(6), nx.complete_graph(10)])
def test_a_dangling_part_does_not_take_the_place_of_a_community(part):
    graph = nx.disjoint_union(nx.planted_partition_graph(2, 1000, 0.012, 0.001, seed=1), part)
    graph.add_edge(0, 2000)
    for seed in range(3):
        labels = warmcut.cluster(graph, 2, seed=seed).labels[:2000]
        assert adjusted_rand_score(np.arange(2000) // 1000, labels) > 0.95


@pytest.mark.parametrize(("tail", "least"), [("lognormal", 0.85), ("pareto", 0.6)])
def test_heavy_edges_do_not_hide_the_blocks(tail, least):
    source, target, truth = blocks(4000, 8, degree=14, mixing=0.15)
    rng, count = np.random.default_rng(0), len(source)
    weight = rng.lognormal(0, 1.5, count) if tail == "lognormal" else 1 + rng.pareto(1, count)
    edges = table(source, target, weight=weight)
    assert adjusted_rand_score(truth, warmcut.cluster(edges, 8).labels) > least
    peer = igraph.Graph(list(zip(source, target, strict=True)))
    random.seed(0)  # igraph's generator
    leiden = peer.community_leiden("modularity", weight).membership
    assert warmcut.cluster(edges).modularity > 0.99 * peer.modularity(leiden, weight)


def test_modularity_matches_leiden_where_most_edges_end_at_hubs():
    """An R-MAT graph: each bit of an edge's two ends is drawn from the same four chances."""
    bits = np.random.default_rng(0).choice(4, (150_000, 14), p=[0.57, 0.19, 0.19, 0.05])
    graph = warmcut.to_graph(table(*(half @ 2 ** np.arange(14) for half in divmod(bits, 2))))
    source, target, weight = graph.pairs()
    peer = igraph.Graph(graph.n, list(zip(source, target, strict=True)))
    random.seed(0)  # igraph's generator
    leiden = peer.community_leiden("modularity", weight).membership
    assert warmcut.cluster(graph).modularity > 0.98 * peer.modularity(leiden, weight)


def test_more_iterations_gain_modularity():
    graph = warmcut.to_graph(nx.powerlaw_cluster_graph(20_000, 3, 0.8, seed=0))
    assert (
        warmcut.cluster(graph, iterations=4).modularity > 1.002 * warmcut.cluster(graph).modularity
    )


@pytest.mark.parametrize(("mixing", "least"), [(0.62, 0.85), (0.66, 0.7)])
def test_a_narrow_gap_is_resolved(mixing, least):
    source, target, truth = blocks(20_000, 20, degree=16, mixing=mixing)
    assert adjusted_rand_score(truth, warmcut.cluster(table(source, target), 20).labels) > least


def test_a_thousand_clusters_are_found():
    source, target, truth = blocks(20_000, 1000, mixing=0.2)
    result = warmcut.cluster(table(source, target), 1000)
    assert result.k == 1000
    assert adjusted_rand_score(truth, result.labels) > 0.98


@pytest.mark.parametrize("objective", ["normalized", "ratio"])
def test_a_long_path_is_cut_into_intervals(objective):
    labels = warmcut.cluster(nx.path_graph(5000), 4, objective=objective).labels
    assert np.count_nonzero(np.diff(labels)) == 3
    assert np.bincount(labels).min() > 800


def test_stray_components_take_no_cluster_and_have_no_confidence():
    source, target, truth = blocks(900, 3)
    stray = triangles(200, first=900)
    result = warmcut.cluster(table(np.r_[source, stray[0]], np.r_[target, stray[1]]), 3)
    assert adjusted_rand_score(truth, result.labels[:900]) > 0.99
    assert result.confidence[900:].max() == 0
    assert np.median(result.confidence[:900]) > 0.8


def test_a_few_of_many_islands_do_not_take_the_places_of_communities():
    communities = nx.planted_partition_graph(30, 100, 0.2, 0.002, seed=1)
    graph = nx.disjoint_union_all([communities, *map(nx.complete_graph, range(3, 25))])
    assert warmcut.cluster(graph, 6).modularity > 0.5


def test_k_components_are_the_k_clusters():
    graph = nx.disjoint_union_all(nx.complete_graph(size) for size in (3, 20, 200))
    assert warmcut.cluster(graph, 3).communities() == sorted(
        nx.connected_components(graph), key=min
    )


def test_a_hundred_thousand_components():
    edges = table(*triangles(100_000))
    np.testing.assert_array_equal(warmcut.cluster(edges).labels, np.arange(300_000) // 3)
    result = warmcut.cluster(edges, 10)
    assert result.normalized_cut == 0
    assert np.ptp(np.bincount(result.labels)) <= 6


@pytest.mark.parametrize(
    "graph",
    [
        nx.karate_club_graph(),
        nx.les_miserables_graph(),
        nx.powerlaw_cluster_graph(2000, 3, 0.5, seed=0),
        nx.random_geometric_graph(2000, 0.04, seed=0),
    ],
)
def test_modularity_matches_leiden_when_k_is_chosen(graph):
    peer = igraph.Graph.from_networkx(graph)
    leiden = np.mean([peer.community_leiden("modularity").modularity for _ in range(5)])
    result = warmcut.cluster(graph, weight=None)
    assert nx.community.modularity(graph, result.communities(), weight=None) > 0.99 * leiden
    assert is_connected(graph, result)


def test_resolution_and_least_size_shape_the_choice():
    graph = nx.ring_of_cliques(40, 4)
    assert warmcut.cluster(graph).k < warmcut.cluster(graph, resolution=4).k == 40
    graph.add_edge("is", "land")
    result = warmcut.cluster(graph, resolution=4, min_cluster_size=10)
    assert [part for part in result.communities() if len(part) < 10] == [{"is", "land"}]
    assert is_connected(graph, result)


@pytest.mark.parametrize("objective", ["normalized", "ratio"])
@pytest.mark.parametrize("factor", [1e-200, 0.1, 3.0, 1e200])
def test_scaling_the_weights_changes_nothing(factor, objective):
    source, target, _ = blocks(600, 6, degree=4, mixing=0.5)
    plain, scaled = (
        warmcut.cluster(
            table(source, target, weight=np.full(len(source), w)), 5, objective=objective
        )
        for w in (1.0, factor)
    )
    np.testing.assert_array_equal(plain.labels, scaled.labels)


@pytest.mark.filterwarnings("error", "ignore::ResourceWarning")
@pytest.mark.parametrize("objective", ["normalized", "ratio"])
def test_weights_may_span_hundreds_of_orders_of_magnitude(objective):
    source, target, _ = blocks(500, 5, degree=4)
    weight = 10 ** np.random.default_rng(0).uniform(-150, 150, len(source))
    assert warmcut.cluster(table(source, target, weight=weight), 7, objective=objective).k == 7


def test_labels_are_the_same_with_any_number_of_threads(tmp_path):
    source, target, _ = blocks(40_000, 10, degree=8, mixing=0.6)
    np.save(tmp_path / "edges.npy", [source, target])
    program = (
        "import numpy as np, pyarrow as pa, warmcut; s, t = np.load('edges.npy');"
        "np.save('labels.npy', warmcut.cluster(pa.table({'source': s, 'target': t}), 7).labels)"
    )
    with ThreadPoolExecutor(2) as callers:
        here = list(callers.map(lambda _: warmcut.cluster(table(source, target), 7), range(2)))
    for threads, result in zip("15", here, strict=True):
        variables = {"NUMBA_NUM_THREADS": threads, "OPENBLAS_NUM_THREADS": threads}
        subprocess.run(
            [sys.executable, "-c", program], cwd=tmp_path, env=os.environ | variables, check=True
        )
        np.testing.assert_array_equal(np.load(tmp_path / "labels.npy"), result.labels)


def test_any_integer_is_a_seed_and_none_draws_one():
    edges = table(*blocks(600, 6, degree=4, mixing=0.7)[:2])
    runs = [warmcut.cluster(edges, seed=seed).labels for seed in (-1, np.int8(-1), None, None)]
    assert np.array_equal(*runs[:2])
    assert not np.array_equal(*runs[2:])


def test_confidence_predicts_which_nodes_another_seed_moves():
    edges = table(*blocks(2000, 4, degree=8, mixing=0.5)[:2])
    first, second = (warmcut.cluster(edges, 4, seed=seed) for seed in (0, 1))
    match = np.array([np.bincount(second.labels[first.labels == c]).argmax() for c in range(4)])
    assert roc_auc_score(match[first.labels] == second.labels, first.confidence) > 0.8


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"k": 0}, "k must be"),
        ({"k": 2.5}, "k must be"),
        ({"k": 4}, "only 3 nodes have edges"),
        ({"method": "fast"}, "method must be one of"),
        ({"objective": "cut"}, "objective must be one of"),
        ({"resolution": float("nan")}, "resolution must be"),
        ({"seed": 0.5}, "seed must be"),
        ({"k": 2, "min_cluster_size": 2}, "only when k"),
        ({"progress": True}, "progress must be a function"),
        ({"sample": "all"}, "textbook"),
        ({"rounding": "sdp"}, "exact"),
        ({"iterations": 0}, "iterations must be"),
        ({"iterations": 2, "method": "exact"}, "default method"),
    ],
)
def test_bad_options_are_named(options, cause):
    with pytest.raises(warmcut.InputError, match=cause):
        warmcut.cluster([(0, 1), (1, 2), (3, 3)], **options)
