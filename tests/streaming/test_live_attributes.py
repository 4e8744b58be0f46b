"""Attributes in a live graph: set at any time, used at once, and kept."""

import pickle

import networkx as nx
import numpy as np
import pyarrow.parquet as pq
import pytest
from scipy import sparse
from sklearn.metrics import normalized_mutual_info_score as nmi
from support.attributed import block_edges, counts, embedding

import warmcut
from warmcut import InputError, LiveClustering
from warmcut.streaming.labels import attributed_reclusterer, reclusterer

N, K = 800, 4
TRUTH = np.arange(N + 40) % K
ROWS, WORDS = embedding(TRUTH, 24, 5), counts(TRUTH, 600, 25, 0.6)
NOISE = np.random.default_rng(0).normal(size=ROWS.shape)
OLD, NEW = np.arange(N), np.arange(N, N + 40)


def started(rows=ROWS, inside=0.5, k=K, **settings):
    live = LiveClustering(k, **settings)
    live.add_edges(*block_edges(TRUTH[:N], 10, inside), time=0)
    live.set_attributes(OLD, rows[:N])
    live.recluster()
    return live


@pytest.fixture
def locally(monkeypatch):
    """Epochs as in a large graph, where a small change is not reviewed whole."""
    monkeypatch.setattr(reclusterer, "_LARGE", 1)
    monkeypatch.setattr(attributed_reclusterer, "_MANY_ROWS", 1)


@pytest.mark.parametrize("k", [K, None])
@pytest.mark.parametrize("inside", [0, 0.5])
@pytest.mark.parametrize("rows", [ROWS, WORDS], ids=["dense", "sparse"])
def test_a_node_without_edges_has_a_label_and_similar_nodes_at_once(rows, inside, k):
    live = started(rows, inside, k)
    live.changes()
    live.set_attributes(NEW, rows[NEW])
    labels = live.labels(range(N + 40))
    assert nmi(TRUTH, labels) > 0.95
    assert (labels[NEW] == labels[NEW - 40]).mean() > 0.9
    assert np.mean([TRUTH[other] == TRUTH[N] for other, _ in live.similar(N, 20)]) > 0.9
    assert live.arrivals().nodes == NEW.tolist()
    assert live.recluster().to_dict() == dict(enumerate(labels))


def test_the_first_attributes_may_come_after_an_epoch():
    live = LiveClustering(K)
    live.add_edges(*block_edges(TRUTH[:N], 10, 0.8))
    live.recluster()
    before = live.labels(OLD)
    live.set_attributes(dict(enumerate(ROWS)))
    assert live.stale
    assert live.labels(OLD).tolist() == before.tolist()
    assert live.labels(NEW).tolist() == live.labels(NEW - 40).tolist()
    assert live.recluster().trust.attributes > 0.2


@pytest.mark.parametrize("is_local", [False, True])
def test_a_node_follows_its_new_attributes_at_the_next_epoch(is_local, request):
    if is_local:
        request.getfixturevalue("locally")
    live = started(inside=0.3)
    before = live.labels(OLD)
    live.set_attributes([0], [ROWS[TRUTH == 1].mean(axis=0)])
    assert live.labels(OLD).tolist() == before.tolist()
    assert np.mean([TRUTH[other] == 1 for other, _ in live.similar(0, 20)]) > 0.5
    live.recluster()
    # A whole review fits the model anew, which may tip a node on a border.
    assert np.count_nonzero(live.labels(OLD) != before) <= (1 if is_local else N // 200)
    assert live.labels([0]) == before[1]


@pytest.mark.parametrize("k", [K, None])
def test_noise_leaves_the_labels_to_the_edges(k):
    plain, noisy = LiveClustering(k), LiveClustering(k)
    source, target = block_edges(TRUTH[:N], 14, 0.7)
    for live in plain, noisy:
        live.add_edges(OLD, OLD)
    noisy.set_attributes(OLD, NOISE[:N])
    for part in np.array_split(np.arange(len(source)), [4000, 4500, 5000]):
        for live in plain, noisy:
            live.add_edges(source[part], target[part])
        found, expected = noisy.recluster().labels, plain.recluster().labels
        assert (found == expected)[expected >= 0].all()
    noisy.set_attributes(NEW, NOISE[NEW])
    assert noisy.recluster().labels.min() >= 0
    assert noisy.clustering().trust == (1, 0, 0)


def test_warm_is_as_good_as_cold_and_as_still_as_without_attributes():
    rows, (source, target) = embedding(TRUTH[:N], 32, 2.2), block_edges(TRUTH[:N], 12, 0.5)
    plain, live, gaps, churn = LiveClustering(K), LiveClustering(K), [], []
    live.set_attributes(OLD, rows)
    for part in np.array_split(np.arange(len(source)), np.arange(2400, 4800, 300)):
        for each in plain, live:
            each.add_edges(source[part], target[part])
        warm, _ = live.recluster(), plain.recluster()
        cold = warmcut.cluster(live.graph(), K, attributes=rows)
        gaps.append(nmi(TRUTH[:N], cold.labels) - nmi(TRUTH[:N], warm.labels))
        churn.append([live.stats().churn, plain.stats().churn])
    assert np.mean(gaps) < 0.02
    assert np.less(*np.mean(churn, axis=0))


def test_a_node_stays_until_it_is_removed_or_has_nothing_left():
    live = started(window=5)
    label = live.labels([0])
    live.remove_edges([0, 1], [0, 1])
    live.advance(9)
    assert (len(live), live.stats().edges, live.labels([0])) == (N, 0, label)
    live.remove_nodes([0])
    live.set_attributes({1: None})
    assert (len(live), live.labels([0, 1]).tolist()) == (N - 2, [-1, -1])
    live.add_edges([0], [5], time=9)
    live.remove_edges([0], [5])
    assert 0 not in live  # its attributes went with it
    live.set_attributes(dict.fromkeys(range(N)))
    assert (len(live), live.recluster().trust) == (0, None)
    live.set_attributes({"other": [1, 2]})
    assert live.labels(["other"]) >= 0


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ((["a", "b"], [ROWS[0], ROWS[1] * np.nan]), "node 'b' holds nan"),
        ((["a"], [[1, 2]]), "2 numbers a node, but those of the live graph have 24"),
        ((["a", "b"], ROWS[:1]), "2 nodes but 1 rows"),
        ((["a", "a"], ROWS[:2]), "more than one row"),
        ((["a", None], ROWS[:2]), "the node is missing"),
        ((ROWS,), "need their nodes"),
    ],
)
def test_bad_attributes_change_nothing(arguments, message):
    live = started()
    before = pickle.dumps(live)
    with pytest.raises(InputError, match=message):
        live.set_attributes(*arguments)
    assert pickle.dumps(live) == before


def test_a_graph_brings_its_attributes():
    graph = nx.Graph(zip(*(end.tolist() for end in block_edges(TRUTH[:N], 6, 0.4)), strict=True))
    nx.set_node_attributes(graph, dict(enumerate(ROWS)), "embedding")
    live = LiveClustering.from_graph(graph, K, attributes="embedding", pinned={0: 77})
    assert nmi(TRUTH[list(graph)], live.labels(list(graph))) > 0.95
    assert live.labels([0, K]).tolist() == [77, 77]
    for attributes in "unknown", {"a": [1]}:
        with pytest.raises(InputError):
            live.add_graph(nx.path_graph("ab"), attributes=attributes)
    assert "a" not in live
    with pytest.raises(InputError, match="attributes"):
        LiveClustering(hierarchical=True).set_attributes({1: [1]})


def test_a_file_names_nodes_as_the_graph_does(tmp_path):
    (tmp_path / "a.csv").write_text("node,x\nuser:1,0\nuser:2,5\n")
    live = LiveClustering(source_type="user", target_type="item")
    live.add_edges([1], [1])
    live.set_attributes(tmp_path / "a.csv")
    assert live.clustering().nodes == [("user", 1), ("item", 1), ("user", 2)]


def test_features_hold_both_views(tmp_path):
    live = started()
    features = live.features([*OLD, "unknown"])
    assert features.shape == (N + 1, 64)
    assert np.linalg.norm(features, axis=1) == pytest.approx([1] * N + [0], abs=1e-5)
    ((other, cosine),) = live.similar(0, 1)
    assert cosine == pytest.approx(features[0] @ features[other], abs=1e-4)
    live.export_features(tmp_path / "features.parquet")
    table = pq.read_table(tmp_path / "features.parquet").to_pydict()
    assert table["features"] == pytest.approx(features[table["node"]], abs=1e-5)
    live.refilter()
    assert np.einsum("ij,ij->i", live.features(OLD), features[:N]).min() > 0.99


def test_published_labels_are_adopted_without_edges_too():
    live, again = started(), LiveClustering(K)
    live.set_attributes(NEW, ROWS[NEW])
    result = live.recluster()
    again.add_graph(live.graph(), attributes=ROWS)
    again.adopt(result.nodes, result.labels + 5, epoch=7, next_cluster=9, settled=True)
    assert again.labels(result.nodes).tolist() == (result.labels + 5).tolist()
    assert not again.stale


@pytest.mark.parametrize("seed", range(12))
def test_any_history_keeps_its_totals_and_continues_exactly_from_a_save(seed, tmp_path, request):
    if seed % 2:
        request.getfixturevalue("locally")
    rng, k = np.random.default_rng(seed), [None, K, K][seed % 3]
    rows, n = [ROWS, WORDS, NOISE][seed // 4], 240 if seed % 4 else 12
    lives, described = [LiveClustering(k, window=None if seed % 5 else 25)] * 2, set()
    source, target = block_edges(TRUTH[:n], 30, 0.85, seed)
    for step in range(40):
        size = n * 4 if step == 6 else rng.integers(1, 9)
        some, edges = np.unique(rng.integers(n, size=size)), rng.integers(len(source), size=size)
        calls = [
            ("add_edges", source[edges], target[edges], None, step),
            ("set_attributes", some, rows[some]),
            ("set_attributes", dict.fromkeys(some.tolist())),
            ("remove_nodes", some[:2]),
            ("pin", {int(some[0]): 99}),
            ("recluster",),
        ]
        chosen = [0, 1] if step == 6 else [rng.choice(6, p=[0.25, 0.25, 0.1, 0.1, 0.05, 0.25])]
        lives[1].save(tmp_path / "live")
        lives[1] = LiveClustering.load(tmp_path / "live")
        for name, *arguments in (calls[each] for each in chosen):
            for live in lives:
                getattr(live, name)(*arguments)
        described |= {*some.tolist()} if 1 in chosen else set()
        described -= {*{2: some, 3: some[:2]}.get(chosen[0], some[:0]).tolist()}
        result, twin = (live.clustering() for live in lives)
        assert result.to_dict() == twin.to_dict()
        assert (lives[0].features(some) == lives[1].features(some)).all()
        linked = {*np.array(result.nodes)[result.graph.adjacency.degree > 0].tolist()}
        assert {node for node in result.nodes if result[node] >= 0} == described | linked
        assert lives[0].sizes() == result.sizes
        assert lives[0].stats().modularity == pytest.approx(result.modularity)


def test_sparse_rows_stay_sparse_and_old_ones_are_let_go():
    wide = sparse.csr_array((WORDS.data, WORDS.indices * 1000, WORDS.indptr), (N + 40, 600_000))
    live = started(wide)
    for _ in range(6):
        live.set_attributes(OLD, wide[:N])
    assert len(live.snapshot().state["attributes.values"]) <= 2 * wide.nnz
