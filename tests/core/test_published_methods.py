"""The textbook and exact methods, their roundings and their eigensolver."""

import os
import subprocess
import sys

import networkx as nx
import numpy as np
import pytest
from sklearn.metrics import adjusted_rand_score
from synthetic import adjacency, blocks

import warmcut
from warmcut.core.base.units import in_own_units
from warmcut.core.methods.exact import exact
from warmcut.core.methods.textbook import textbook
from warmcut.core.spectral import eigen
from warmcut.core.spectral.rounding import fill_empty

OBJECTIVES = ["normalized", "ratio"]
METHODS = {
    "textbook": textbook,
    "accelerated": lambda *arguments: textbook(*arguments, sample="all"),
    "exact": exact,
    "projective": lambda *arguments: exact(*arguments, rounding="projective"),
}


def of(graph):
    return warmcut.to_graph(graph).adjacency


def cliques_on_a_hub(count, size):
    graph = nx.caveman_graph(count, size)
    graph.add_edges_from(("hub", node) for node in range(count * size))
    return graph


AWKWARD = {
    "edge": nx.path_graph(2),
    "path": nx.path_graph(700),
    "star": nx.star_graph(400),
    "clique": nx.complete_graph(40),
    "bipartite": nx.complete_bipartite_graph(20, 300),
    "mesh": nx.grid_2d_graph(20, 20),
    "pairs": nx.caveman_graph(2000, 2),
    "twins": nx.disjoint_union(nx.cycle_graph(200), nx.cycle_graph(200)),
    "wild": nx.Graph([(n, n + 1, {"weight": 10.0 ** (n * 37 % 200 - 100)}) for n in range(320)]),
}


@pytest.mark.parametrize("objective", OBJECTIVES)
@pytest.mark.parametrize("method", METHODS)
def test_planted_clusters_are_recovered(method, objective):
    source, target, truth = blocks(1200, 6, degree=30, mixing=0.1)
    labels = METHODS[method](adjacency(source, target), 6, objective, 0)
    assert adjusted_rand_score(truth, labels) > 0.98


@pytest.mark.filterwarnings("error", "ignore::ResourceWarning")
@pytest.mark.parametrize("objective", OBJECTIVES)
@pytest.mark.parametrize("name", AWKWARD)
def test_awkward_graphs_give_exactly_k_clusters_at_any_scale(name, objective):
    matrix = warmcut.to_graph(AWKWARD[name]).to_scipy()
    graph, scaled = (in_own_units(of(matrix * factor)) for factor in (1, 1e-31))
    for method in METHODS.values():
        for k in 1, min(5, graph.n), graph.n:
            labels = method(graph, k, objective, 0)
            assert set(labels.tolist()) == set(range(k))
            assert np.array_equal(labels, method(scaled, k, objective, 0))


@pytest.mark.parametrize("method", METHODS)
def test_nearly_as_many_clusters_as_nodes(method):
    for graph in nx.complete_graph(30), nx.star_graph(29):
        assert len(set(METHODS[method](of(graph), 29, "normalized", 0))) == 29


@pytest.mark.parametrize("objective", OBJECTIVES)
def test_a_long_path_falls_into_intervals(objective):
    labels = warmcut.cluster(nx.path_graph(5000), 4, method="exact", objective=objective).labels
    assert np.count_nonzero(np.diff(labels)) == 3
    assert np.bincount(labels).min() > 900


@pytest.mark.parametrize(
    "options",
    [
        {"method": "exact"},
        {"method": "textbook", "sample": "all"},
    ],
)
def test_unbalanced_cliques_are_recovered_under_the_ratio_cut(options):
    truth = np.repeat([0, 1, 2], [3, 300, 300])
    weights = (truth[:, None] == truth) / np.bincount(truth)[truth]
    for u, v in (0, 3), (302, 303):
        weights[u, v] = weights[v, u] = 0.5
    result = warmcut.cluster(weights, 3, objective="ratio", **options)
    assert adjusted_rand_score(truth, result.labels) == 1


@pytest.mark.parametrize("objective", OBJECTIVES)
def test_the_sweep_takes_the_best_cut_along_the_fiedler_vector(objective):
    graph = nx.karate_club_graph()
    weights = nx.to_numpy_array(graph)
    mass = np.ones(34) if objective == "ratio" else weights.sum(axis=1)
    laplacian = (np.diag(weights.sum(axis=1)) - weights) / np.sqrt(np.outer(mass, mass))
    fiedler = np.linalg.eigh(laplacian)[1][:, 1] / np.sqrt(mass)

    def cost(side):
        return weights[side][:, ~side].sum() * (1 / mass[side].sum() + 1 / mass[~side].sum())

    best = min(cost(fiedler < mark) for mark in np.unique(fiedler)[1:])
    assert cost(exact(of(graph), 2, objective, 0, "fiedler") == 0) == pytest.approx(best)


@pytest.mark.parametrize("objective", OBJECTIVES)
def test_the_sdp_recovers_clusters(objective):
    labels = exact(of(nx.ring_of_cliques(4, 8)), 4, objective, 0, "sdp")
    assert adjusted_rand_score(np.arange(32) // 8, labels) == 1


def test_bad_options_and_sizes_are_refused():
    path = of(nx.path_graph(20_000))
    for call, message in [
        (
            lambda: warmcut.cluster([(0, 1)], 2, method="exact", rounding="nearest"),
            "rounding must be one of",
        ),
        (lambda: exact(path, 3, "ratio", 0, "fiedler"), "needs k=2"),
        (lambda: exact(path, 2, "ratio", 0, "sdp"), "at most 300 nodes"),
        (lambda: exact(path, 2000, "ratio", 0), "over the limit"),
        (lambda: textbook(path, 5, "ratio", 0, 4), "at least k=5"),
        (lambda: textbook(path, 5, "ratio", 0, "some"), "sample must be"),
    ]:
        with pytest.raises(warmcut.WarmcutError, match=message):
            call()


def test_filling_an_empty_cluster_empties_no_other():
    labels = fill_empty(np.array([0, 0, 0, 3], np.int32), np.array([0.0, 2, 1, 9]), 4)
    assert labels.tolist() == [0, 2, 1, 3]


SPECTRA = {
    "dense": nx.karate_club_graph(),
    "expander": nx.gnm_random_graph(700, 7000, seed=0),
    "hubs": nx.disjoint_union(nx.barabasi_albert_graph(700, 5, seed=0), nx.empty_graph(2)),
    "torus": nx.grid_2d_graph(24, 24, periodic=True),
    "hypercube": nx.hypercube_graph(9),
    "equal cliques": cliques_on_a_hub(9, 60),
    "star": nx.star_graph(500),
}


def assert_matches_dense_algebra(graph, objective, tolerance):
    matrix = (warmcut.laplacian if objective == "ratio" else warmcut.normalized_laplacian)(graph)
    values, vectors, _, converged = eigen.lowest_eigenpairs(of(graph), 11, objective)
    assert converged
    assert values == pytest.approx(np.linalg.eigvalsh(matrix.toarray())[:11], abs=tolerance)
    assert vectors.T @ vectors == pytest.approx(np.eye(11), abs=1e-8)
    assert np.abs(matrix @ vectors - vectors * values).max() < tolerance**0.5


@pytest.mark.parametrize("objective", OBJECTIVES)
@pytest.mark.parametrize("name", SPECTRA)
def test_eigenpairs_match_dense_algebra_with_repeated_eigenvalues(name, objective):
    assert_matches_dense_algebra(SPECTRA[name], objective, 1e-8)


def test_a_triple_eigenvalue_is_found_in_a_crowded_spectrum():
    node = np.arange(30**3).reshape(30, 30, 30)
    ends = [node.swapaxes(0, axis) for axis in range(3)]
    cube = adjacency(np.ravel([end[:-1] for end in ends]), np.ravel([end[1:] for end in ends]))
    values = eigen.lowest_eigenpairs(cube, 4, "ratio").values
    assert values[1:] == pytest.approx([4 * np.sin(np.pi / 60) ** 2] * 3)


def test_lobpcg_takes_over_where_lanczos_fails(monkeypatch):
    def stalled(*arguments, **options):
        raise eigen.ArpackError(1)

    monkeypatch.setattr(eigen, "eigsh", stalled)
    assert_matches_dense_algebra(SPECTRA["hubs"], "ratio", 1e-4)


SCRIPT = """
import hashlib, networkx as nx, warmcut
for graph in nx.complete_graph(280), nx.star_graph(12_000), nx.hypercube_graph(10):
    for method in "exact", "textbook":
        print(hashlib.sha1(warmcut.cluster(graph, 6, method=method).labels.tobytes()).hexdigest())
"""


def test_labels_do_not_depend_on_the_process_or_its_threads():
    def labels(threads):
        names = "NUMBA_NUM_THREADS", "OPENBLAS_NUM_THREADS", "OMP_NUM_THREADS", "PYTHONHASHSEED"
        environment = os.environ | dict.fromkeys(names, threads)
        return subprocess.check_output([sys.executable, "-c", SCRIPT], env=environment)

    assert labels("1") == labels("3")
