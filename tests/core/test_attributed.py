"""Edges and attributes together: better than either, and no worse than the better one."""

import tracemalloc

import networkx as nx
import numpy as np
import pytest
from scipy import sparse
from sklearn.cluster import KMeans
from sklearn.metrics import adjusted_rand_score as ari
from support.attributed import adjacency, blocks, counts, embedding

import warmcut
from warmcut.core.base.threads import using_threads
from warmcut.core.spectral.smoothing import STRENGTHS, smooth, walk

N, K = 900, 4


def kmeans(rows, k=K):
    return KMeans(k, n_init=4, random_state=0).fit_predict(rows)


@pytest.mark.parametrize("strength", STRENGTHS)
def test_smoothing_solves_its_equation(strength):
    graph, _ = blocks(200, 2, 4, 0.7)
    signals = np.random.default_rng(0).normal(size=(200, 32)).astype(np.float32)
    looped = graph.toarray() + np.eye(200)
    system = np.eye(200) - strength * looped / looped.sum(axis=1, keepdims=True)
    exact = np.linalg.solve(system, (1 - strength) * signals)
    found = smooth(walk(warmcut.to_graph(graph).adjacency, 1.0), signals, strength)
    assert np.linalg.norm(found - exact) < 0.1 * np.linalg.norm(exact)


@pytest.mark.parametrize("k", [K, None])
@pytest.mark.parametrize("kind", ["embedding", "counts"])
def test_two_weak_views_beat_either(kind, k):
    graph, truth = blocks(N, K, 8, 0.45)
    rows = embedding(truth, 48, 2) if kind == "embedding" else counts(truth, 800, 20, 0.22)
    result = warmcut.cluster(graph, k, attributes=rows)
    alone = warmcut.cluster(graph, K), warmcut.cluster(0 * graph, K, attributes=rows)
    assert ari(truth, result.labels) > 0.1 + max(ari(truth, each.labels) for each in alone)
    assert result.k == K
    assert min(result.trust[:2]) > 0.2
    assert result.trust.edges + result.trust.attributes == pytest.approx(1)


def test_attributes_that_vary_along_the_graph_are_smoothed_far():
    """Two long rings, on which modularity cuts anywhere."""
    nodes = np.arange(1200)
    truth, rng = nodes // 300, np.random.default_rng(0)
    graph = adjacency(np.tile(nodes, 2), np.append(nodes + 1, nodes + 2) % 1200, 1200)
    drift = np.repeat(rng.normal(size=(120, 40)), 10, axis=0) * 0.3
    result = warmcut.cluster(graph, 4, attributes=embedding(truth, 40, 1.5) + drift)
    assert result.trust.smoothing >= 0.8
    assert ari(truth, result.labels) > 0.85 > ari(truth, warmcut.cluster(graph, 4).labels)


@pytest.mark.parametrize("k", [K, None])
@pytest.mark.parametrize("kind", ["wide", "narrow", "sparse", "shuffled", "constant"])
def test_noise_for_attributes_changes_no_label(kind, k):
    graph, truth = blocks(N, K, 12, 0.5)
    rng = np.random.default_rng(1)
    rows = {
        "wide": rng.normal(size=(N, 200)),
        "narrow": rng.random(N),
        "sparse": counts(truth, 2000, 5, 0),
        "shuffled": rng.permutation(embedding(truth, 16, 6)),
        "constant": np.ones((N, 3)),
    }[kind]
    result = warmcut.cluster(graph, k, attributes=rows)
    assert result.trust == (1, 0, 0)
    assert result.labels.tolist() == warmcut.cluster(graph, k).labels.tolist()


@pytest.mark.parametrize("width", [2, 64])
@pytest.mark.parametrize("seed", range(3))
def test_noise_does_not_win_because_the_graph_is_small(seed, width):
    graph, rows = nx.karate_club_graph(), np.random.default_rng(seed).normal(size=(34, width))
    assert warmcut.cluster(graph, 2, attributes=rows, seed=seed).trust.edges == 1


def test_white_noise_does_not_win_because_the_graph_is_faint():
    graph, _ = blocks(N, K, 4, 0.4)
    rows = np.random.default_rng(0).normal(size=(N, 32))
    assert warmcut.cluster(graph, K, attributes=rows).trust.edges == 1


@pytest.mark.parametrize("degree", [0, 3, 20])
def test_random_edges_leave_the_attributes_alone(degree):
    graph, truth = blocks(N, K, degree, 0)
    rows = embedding(truth, 24, 2.5)
    result = warmcut.cluster(graph, K, attributes=rows)
    assert result.trust == (0, 1, 0)
    assert ari(truth, result.labels) > ari(truth, kmeans(rows)) - 0.02


def test_noise_that_neighbours_share_does_not_undo_clear_clusters():
    graph, truth = blocks(N, 12, 20, 0.6)
    noise = np.random.default_rng(0).normal(size=(N, 64))
    both = warmcut.cluster(graph, 12, attributes=noise + graph @ noise / 2)
    assert ari(truth, both.labels) > ari(truth, warmcut.cluster(graph, 12).labels) - 0.02


def test_linked_nodes_may_tend_to_differ():
    truth, rng = np.arange(N) % 3, np.random.default_rng(0)
    source, target = rng.integers(N, size=(2, 6 * N))
    differ = truth[source] != truth[target]
    rows = embedding(truth, 24, 1.6)
    result = warmcut.cluster(adjacency(source[differ], target[differ], N), 3, attributes=rows)
    assert result.trust.smoothing == 0
    assert ari(truth, result.labels) > ari(truth, kmeans(rows, 3)) + 0.1


def test_attributes_that_tell_only_half_the_story_add_to_the_edges():
    graph, truth = blocks(N, 6, 10, 0.5)
    both = warmcut.cluster(graph, 6, attributes=embedding(truth % 2, 16, 4))
    assert ari(truth, both.labels) > ari(truth, warmcut.cluster(graph, 6).labels)


def test_the_units_of_a_few_columns_do_not_matter():
    graph, truth = blocks(N, K, 6, 0.4)
    rng = np.random.default_rng(0)
    rows = np.c_[3 * (truth % 2), 3 * (truth // 2), 0 * truth] + rng.normal(size=(N, 3))
    scaled = rows * [1e-6, 1, 1e9] + [0, 1.7e9, 0]
    one, other = (warmcut.cluster(graph, K, attributes=x) for x in (rows * [50, 1, 0.1], scaled))
    assert ari(one.labels, other.labels) > 0.98
    assert ari(truth, one.labels) > 0.75


@pytest.mark.parametrize("inside", [0, 0.45])
@pytest.mark.parametrize("factor", [100, 1e4, 1e20])
def test_a_few_wild_rows_spoil_no_others(factor, inside):
    graph, truth = blocks(N, K, 8, inside)
    rows = embedding(truth, 32, 3)
    clean = warmcut.cluster(graph, K, attributes=rows).labels
    rows[0], rows[1:4] = factor * rows[0], -999
    found = warmcut.cluster(graph, K, attributes=rows).labels
    assert ari(truth[4:], found[4:]) > ari(truth[4:], clean[4:]) - 0.02


def test_a_measure_among_counts_does_not_drown_them():
    graph, truth = blocks(N, K, 6, 0.3)
    words, income = counts(truth, 400, 20, 0.4), np.random.default_rng(0).lognormal(10, 1, (N, 1))
    assert (
        ari(truth, warmcut.cluster(graph, K, attributes=sparse.hstack([words, income])).labels)
        > 0.85
    )


def test_a_node_needs_only_edges_or_attributes():
    graph, truth = blocks(N, K, 10, 0.7)
    linked = sparse.diags_array(1.0 * (np.arange(N) >= 100))
    rows = {node: row for node, row in enumerate(embedding(truth, 16, 5)) if not 90 <= node < 400}
    labels = warmcut.cluster(linked @ graph @ linked, K, attributes=rows).labels
    assert (labels[90:100] == -1).all()
    for part in slice(0, 90), slice(100, 400):
        assert ari(np.r_[truth[part], truth[400:]], np.r_[labels[part], labels[400:]]) > 0.95


def test_only_one_side_of_a_bipartite_graph_may_have_attributes():
    truth, rng = np.arange(800) % K, np.random.default_rng(0)
    users = rng.integers(400, size=2400)
    items = 400 + np.where(rng.random(2400) < 0.6, users % K, rng.integers(K, size=2400))
    graph = adjacency(users, items + K * rng.integers(100, size=2400), 800)
    rows = dict(zip(range(400, 800), embedding(truth[400:], 16, 3), strict=True))
    both, alone = warmcut.cluster(graph, K, attributes=rows), warmcut.cluster(graph, K)
    assert ari(truth, both.labels) > ari(truth, alone.labels) + 0.1


@pytest.mark.parametrize("seed", range(60))
def test_any_small_input_gets_exactly_k_clusters_and_keeps_its_pins(seed):
    rng = np.random.default_rng(seed)
    n = int(rng.choice([1, 2, 5, 12, 150]))
    graph, truth = blocks(n, 3, int(rng.integers(8)), rng.random(), seed)
    rows = embedding(truth, int(rng.choice([1, 2, 40])), 5 * rng.random(), seed)
    rows = {
        i: np.round(rows[i] / rng.choice([1, 4])) + 9
        for i in range(n)
        if not i or rng.random() < 0.7
    }
    present = sorted({*rows, *np.flatnonzero(graph.sum(axis=0)).tolist()})
    k = None if seed % 4 == 0 else int(rng.integers(1, min(len(present), 12) + 1))
    pins = {int(rng.choice(present)): 50 + i for i in range(int(rng.integers(k or 3)))}
    initial = dict(enumerate(rng.integers(5, size=n).tolist())) if seed % 3 == 0 else None
    result = warmcut.cluster(graph, k, attributes=rows, pinned=pins or None, initial=initial)
    assert np.flatnonzero(result.labels >= 0).tolist() == present
    assert {node: result[node] for node in pins} == pins
    assert k in (None, result.k)


@pytest.mark.parametrize("k", [K, None])
@pytest.mark.parametrize("inside", [0, 0.45])
def test_initial_labels_keep_their_ids_and_hardly_move(inside, k):
    graph, truth = blocks(N, K, 8, inside)
    rows = embedding(truth, 32, 3)
    before = warmcut.cluster(graph, k, attributes=rows).labels * 10 + 3
    after = warmcut.cluster(graph, k, attributes=rows, initial=dict(enumerate(before)), seed=1)
    assert np.mean(after.labels != before) < 0.01


def test_bad_initial_labels_do_not_stick():
    graph, truth = blocks(N, K, 8, 0.45)
    rows, initial = embedding(truth, 32, 3), {node: node % K for node in range(N)}
    warm, cold = (warmcut.cluster(graph, K, attributes=rows, initial=x) for x in (initial, None))
    assert ari(truth, warm.labels) > ari(truth, cold.labels) - 0.03


def test_small_clusters_join_others():
    graph, truth = blocks(300, 3, 10, 0.9)
    truth[:12], linked = 3, sparse.diags_array(1.0 * (np.arange(300) >= 12))
    graph = linked @ graph @ linked + adjacency(*np.triu_indices(12, 1), 300)
    rows = embedding(truth, 16, 8)
    sizes = [warmcut.cluster(graph, attributes=rows, min_cluster_size=m).sizes for m in (1, 20)]
    assert [min(each.values()) >= 20 for each in sizes] == [False, True]


def test_threads_units_and_storage_change_no_label():
    graph, truth = blocks(12_000, 5, 10, 0.4)
    rows = counts(truth, 150, 12, 0.3)
    with using_threads(1):
        expected = warmcut.cluster(graph, 5, attributes=rows).labels
    found = warmcut.cluster(graph * 0.37, 5, attributes=rows.toarray().astype(np.uint8)).labels
    assert found.tolist() == expected.tolist()


def test_sparse_attributes_are_never_made_dense():
    graph, truth = blocks(2000, K, 8, 0.5)
    words = counts(truth, 2000, 20, 0.4)
    rows = sparse.csr_array((words.data, words.indices * 500, words.indptr), (2000, 10**6))
    warmcut.cluster(graph, K, attributes=words)
    tracemalloc.start()
    result = warmcut.cluster(graph, K, attributes=rows)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 60e6  # of 16 GB
    assert ari(truth, result.labels) > 0.9
