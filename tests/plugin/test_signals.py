"""The building blocks against a dense eigendecomposition."""

import networkx as nx
import numpy as np
import pandas as pd
import pytest
from synthetic import blocks

import warmcut

OBJECTIVES = ["normalized", "ratio"]


@pytest.fixture(scope="module")
def weighted():
    graph = nx.les_miserables_graph()
    graph.add_node("alone")
    return graph


@pytest.fixture(scope="module")
def planted():
    source, target, truth = blocks(900, 6, degree=24, mixing=0.15)
    return warmcut.to_graph({"source": source, "target": target}), truth


def eigenpairs(graph, objective):
    laplacian = nx.laplacian_matrix if objective == "ratio" else nx.normalized_laplacian_matrix
    return np.linalg.eigh(laplacian(graph).toarray())


@pytest.mark.parametrize("objective", OBJECTIVES)
@pytest.mark.parametrize("columns", [1, 17, 40])
def test_a_heat_filter_matches_the_eigendecomposition(weighted, objective, columns):
    values, vectors = eigenpairs(weighted, objective)
    signals = np.random.default_rng(0).normal(size=(len(weighted), columns))
    signals *= np.logspace(-60, 60, columns)

    def heat(eigenvalues):
        return 1e50 * np.exp(-5 * eigenvalues / values[-1])

    expected = vectors * heat(values) @ (vectors.T @ signals)
    filtered = warmcut.filter_signals(weighted, signals, heat, objective=objective)
    assert filtered.nodes == list(weighted)
    assert (np.abs(filtered.values - expected) < 1e-5 * np.abs(expected).max(axis=0)).all()


def test_a_low_pass_filter_in_a_gap_is_the_projector():
    graph = nx.ring_of_cliques(5, 12)
    smooth = eigenpairs(graph, "normalized")[1][:, :5]
    signal = np.random.default_rng(0).normal(size=60)
    filtered = warmcut.filter_signals(graph, signal, cutoff=0.5, order=200)
    assert np.asarray(filtered) == pytest.approx(smooth @ (smooth.T @ signal), abs=1e-4)


def test_signals_are_matched_by_node(weighted):
    degree = dict(reversed([*weighted.degree]))
    for signals in degree, pd.Series(degree):
        same = warmcut.filter_signals(weighted, signals, lambda eigenvalues: 1)
        assert same.to_dict() == pytest.approx(degree, abs=1e-4)
    reordered = warmcut.filter_signals([*weighted.edges], same, np.ones_like)
    assert reordered["Valjean"] == pytest.approx(degree["Valjean"])


@pytest.mark.parametrize("objective", OBJECTIVES)
def test_the_fourier_transform_diagonalises_the_laplacian(weighted, objective):
    values, vectors = eigenpairs(weighted, objective)
    basis = warmcut.fourier_basis(weighted, objective=objective)
    signal = np.random.default_rng(0).normal(size=len(weighted))
    assert basis.eigenvalues == pytest.approx(values, abs=1e-10)
    product = basis.inverse(basis.eigenvalues * basis.transform(signal))
    assert product.values == pytest.approx(vectors * values @ (vectors.T @ signal), abs=1e-9)
    assert basis.inverse(basis.transform(signal)).values == pytest.approx(signal)


@pytest.mark.parametrize("objective", OBJECTIVES)
def test_counts_and_eigenvalues_are_estimated(planted, objective):
    graph, _ = planted
    values, _ = eigenpairs(nx.from_scipy_sparse_array(graph.to_scipy()), objective)
    in_gap = warmcut.eigencount(graph, values[5:7].mean(), objective=objective)
    assert in_gap == pytest.approx(6, abs=1.5)
    for k in 100, 450, 850:
        count = warmcut.eigencount(graph, values[k - 1], objective=objective)
        assert count == pytest.approx(k, rel=0.05)
        kth = warmcut.kth_eigenvalue(graph, k, objective=objective)
        assert kth == pytest.approx(values[k - 1], rel=0.02)
    assert warmcut.eigencount(graph, -1, objective=objective) == 0
    assert warmcut.eigencount(graph, np.inf, objective=objective) == pytest.approx(900)
    assert warmcut.kth_eigenvalue(graph, 1, objective=objective) == 0


def test_small_graphs_are_counted_exactly():
    assert warmcut.eigencount(nx.star_graph(9), 1.0) == 9
    assert warmcut.kth_eigenvalue(nx.star_graph(9), 10, objective="ratio") == pytest.approx(10)


@pytest.mark.parametrize("dimensions", [12, 70])
def test_features_are_close_within_clusters(planted, dimensions):
    graph, truth = planted
    features = warmcut.embed(graph, 6, dimensions=dimensions).values
    cosines, together = features @ features.T, truth[:, None] == truth
    assert features.shape == (900, dimensions)
    assert cosines[together].mean() > 0.7 > 0.3 > cosines[~together].mean()


def test_features_follow_the_node_and_not_its_position(weighted):
    reordered = nx.Graph()
    reordered.add_nodes_from(reversed([*weighted]))
    reordered.add_edges_from(weighted.edges(data=True))
    features = warmcut.embed(weighted, 5)
    assert features.to_dict() == warmcut.embed(reordered, 5).to_dict()
    assert not features["alone"].any()


@pytest.mark.parametrize("objective", OBJECTIVES)
@pytest.mark.parametrize("k", [None, 6])
def test_a_few_labels_reach_every_node(planted, objective, k):
    graph, truth = planted
    found = warmcut.interpolate(
        graph, {node: truth[node] for node in range(18)}, k=k, objective=objective
    )
    assert (found.values == truth).mean() > 0.97


def test_labels_meet_halfway_along_a_path():
    found = warmcut.interpolate(nx.path_graph(1000), {0: "left", 999: "right"})
    assert found.values.tolist() == ["left"] * 500 + ["right"] * 500


def test_interpolation_keeps_known_labels_and_invents_none():
    graph = nx.barbell_graph(6, 0)
    graph.add_edge("far", "away")
    found = warmcut.interpolate(graph, {0: -1, 1: -1, 2: 1, 10: 1, 11: 1})
    assert [found[node] for node in (2, 3, 8, "far")] == [1, -1, 1, None]


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda g: warmcut.filter_signals(g, [1, 2, 3]), "either a gain"),
        (lambda g: warmcut.filter_signals(g, [1, 2, 3], 0.5), "cutoff=0.5"),
        (lambda g: warmcut.filter_signals(g, [1, 2], cutoff=1), "each of 3 nodes"),
        (lambda g: warmcut.filter_signals(g, {0: 1, 1: 1}, cutoff=1), r"no value for 1 node \(2\)"),
        (lambda g: warmcut.filter_signals(g, [1, np.nan, 3], cutoff=1), "node 1 is NaN"),
        (lambda g: warmcut.filter_signals(g, [1j, 2, 3], cutoff=1), "real numbers"),
        (lambda g: warmcut.filter_signals(g, [1, 2, 3], lambda x: x * np.inf), "finite real"),
        (lambda g: warmcut.eigencount(g, np.nan), "cutoff must be a number"),
        (lambda g: warmcut.kth_eigenvalue(g, 4), "from 1 to 3"),
        (lambda g: warmcut.embed(g, 2, objective="plain"), "objective must be"),
        (lambda g: warmcut.embed(g, 2, seed=1.5), "seed must be"),
        (lambda g: warmcut.interpolate(g, {}), "no node has a label"),
        (lambda g: warmcut.interpolate(g, {9: "a"}), "that the graph lacks"),
        (lambda g: warmcut.fourier_basis(nx.path_graph(5001)), "over the limit"),
    ],
)
def test_bad_input_is_named(call, message):
    with pytest.raises(warmcut.WarmcutError, match=message):
        call(nx.path_graph(3))


def test_the_default_order_follows_a_steep_gain(weighted):
    values, vectors = eigenpairs(weighted, "ratio")
    signal = np.arange(len(weighted))
    heat = warmcut.filter_signals(weighted, signal, lambda x: np.exp(-20 * x), objective="ratio")
    expected = vectors * np.exp(-20 * values) @ (vectors.T @ signal)
    assert heat.values == pytest.approx(expected, rel=5e-3)
    with pytest.raises(warmcut.InputError, match="pass cutoff"):
        warmcut.filter_signals(weighted, signal, lambda x: x < 0.3)


@pytest.mark.parametrize("seed", [-1, None, 2**70])
def test_seeds_and_graph_options_are_those_of_cluster(weighted, seed):
    features = warmcut.embed(weighted, 4, dimensions=64, seed=seed, ignore_nodes="Valjean")
    assert not features["Valjean"].any()
    assert np.linalg.norm(features["Cosette"]) == pytest.approx(1)
    rest = nx.restricted_view(weighted, ["Valjean"], [])
    zeros = warmcut.eigencount(weighted, 1e-9, seed=seed, ignore_nodes="Valjean")
    assert zeros == nx.number_connected_components(rest) + 1


def test_a_missing_value_of_pandas_is_no_label():
    known = pd.Series([7, None, None], dtype="Int64")
    assert warmcut.interpolate([(0, 1), (1, 2)], known).to_dict() == {0: 7, 1: 7, 2: 7}
