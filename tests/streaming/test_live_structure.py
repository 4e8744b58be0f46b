"""Warm labels and features are as good as cold ones, stay put, and follow changes of structure."""

from functools import partial

import networkx as nx
import numpy as np
import pytest
from sklearn.cluster import KMeans
from sklearn.datasets import make_blobs, make_circles, make_moons
from sklearn.metrics import adjusted_rand_score
from sklearn.neighbors import kneighbors_graph
from streams import cliques, feed, random_edges
from synthetic import blocks

import warmcut
from warmcut import LiveClustering
from warmcut.core.methods.compressive import compressive

N, K = 3000, 10


def ari(result, truth):
    return adjusted_rand_score(truth[result.nodes], result.labels)


def features_ari(live, truth):
    nodes = live.clustering().nodes
    kmeans = KMeans(len(set(truth[nodes])), n_init=8, random_state=0)
    return adjusted_rand_score(truth[nodes], kmeans.fit_predict(live.features(nodes)))


def edges_arrive():
    return *blocks(N, K, mixing=0.35), None


def nodes_arrive():
    """The last two communities are born in the last tenth."""
    source, target, truth, _ = edges_arrive()
    arrival = np.random.default_rng(0).random(N)
    arrival = np.where(truth >= K - 2, 0.9 + arrival / 10, arrival)
    order = np.argsort(np.maximum(arrival[source], arrival[target]), kind="stable")
    return source[order], target[order], truth, None


def graph_is_replaced():
    """Three graphs with unrelated communities pass through a window, on shifting nodes."""
    parts, truth = [], np.zeros(2 * N, int)
    for turn in range(3):
        source, target, classes = blocks(N, K, mixing=0.35, seed=turn)
        nodes = np.random.default_rng(turn).permutation(N) + turn * N // 2
        parts.append((nodes[source], nodes[target]))
        truth[nodes] = classes
    return *map(np.concatenate, zip(*parts, strict=True)), truth, len(source)


@pytest.mark.parametrize("stream", [edges_arrive, nodes_arrive, graph_is_replaced])
@pytest.mark.parametrize(("k", "recluster_every"), [(K, None), (None, 100)])
def test_warm_equals_cold_after_a_thousand_batches(stream, k, recluster_every):
    source, target, truth, window = stream()
    live = LiveClustering(k, window=window)
    feed(live, source, target, 1000, recluster_every)
    warm_features, warm = features_ari(live, truth), live.recluster()
    assert ari(warm, truth) >= ari(warmcut.cluster(warm.graph, k), truth) - 0.01
    live.refilter()
    assert warm_features >= features_ari(live, truth) - 0.03
    assert warm_features > 0.85


@pytest.mark.parametrize("k", [K, None])
def test_one_epoch_catches_up_with_a_graph_that_has_doubled(k):
    source, target, truth = blocks(N, K, degree=14, mixing=0.45)
    live = LiveClustering(k)
    feed(live, source, target, 2, 1)
    assert ari(live.clustering(), truth) >= ari(warmcut.cluster(live.graph(), k), truth) - 0.005


@pytest.mark.parametrize("k", [K, None])
def test_one_epoch_catches_up_when_noise_has_left(k):
    source, target, truth = blocks(N, K, mixing=0.35)
    live, noise = LiveClustering(k), np.arange(8 * len(source))
    live.add_edges(source, target)
    live.add_edges(*np.random.default_rng(0).integers(N, size=(2, len(noise))), id=noise)
    live.recluster()
    live.remove_edges(id=noise)
    assert ari(live.recluster(), truth) >= ari(warmcut.cluster(live.graph(), k), truth) - 0.005


def test_repeated_pairs_do_not_collapse_the_features():
    source, target, truth = blocks(N, K)
    live = LiveClustering.from_graph({"source": source, "target": target}, K)
    for _ in range(1000):
        live.add_edges([0, 1, 2], [10, 11, 12])
    assert live.stats().refilterings == 1
    assert features_ari(live, truth) > 0.97


def test_features_stay_comparable_across_refilterings():
    source, target, _ = blocks(N, K, degree=30)
    live, half = LiveClustering(K), len(source) // 2
    live.add_edges(source[:half], target[:half])
    before = live.features(range(N))
    feed(live, source[half:], target[half:], 10, recluster_every=1)
    live.refilter()
    after = live.features(range(N))
    assert live.stats().refilterings >= 3
    assert np.median((before * after).sum(axis=1)) > 0.85
    assert np.median((before * np.roll(after, 1, axis=0)).sum(axis=1)) < 0.5


def test_a_newborn_community_shows_in_the_features_before_any_refiltering():
    source, target, truth = blocks(N, K)
    live, born = (
        LiveClustering.from_graph({"source": source, "target": target}),
        np.arange(N, N + 200),
    )
    inside, outside = random_edges(born, born, 1600), random_edges(born, np.arange(N), 800)
    order = np.random.default_rng(0).permutation(2400)
    feed(live, *(np.concatenate(ends)[order] for ends in zip(inside, outside, strict=True)), 50)
    assert live.stats().refilterings == 1
    assert features_ari(live, np.append(truth, [K] * 200)) > 0.97
    assert all(node in born for node, _ in live.similar(N, 20))


@pytest.mark.parametrize("k", [K, None])
def test_labels_stay_put(k):
    source, target, _ = blocks(N, K, mixing=0.5)
    live, step = LiveClustering(k), len(source) // 200
    live.add_edges(source[: -5 * step], target[: -5 * step])
    before = live.recluster()
    live.refilter()
    assert live.recluster().to_dict() == before.to_dict()
    for first in range(len(source) - 5 * step, len(source), step):
        live.add_edges(source[first : first + step], target[first : first + step])
        after = live.recluster()
        assert np.mean(after.labels != before.labels) == live.stats().churn <= 0.005
        assert after.events == []
        before = after


def test_small_clusters_that_join_a_large_one_late_are_told_apart():
    """Modularity would keep the large one in pieces, and `cluster` does not."""
    groups = np.split(np.arange(3400), [3000, 3300])
    live = LiveClustering(3)
    for nodes in groups:
        inside = random_edges(nodes, nodes, 9 * len(nodes))
        outside = random_edges(nodes, np.arange(nodes[-1]), len(nodes))
        live.add_edges(*np.concatenate([inside, outside], axis=1))
        result = live.recluster()
    truth = np.repeat(range(3), list(map(len, groups)))
    assert ari(result, truth) >= ari(warmcut.cluster(result.graph, 3), truth) - 0.01 > 0.95
    live.add_edges(*random_edges(groups[0], groups[0], 170, seed=1))
    assert live.recluster().to_dict() == result.to_dict()


class Scene:
    """A clustered graph of communities of 300 nodes, and ways to change them."""

    def __init__(self, communities, k_given):
        self.n, self.count = 300 * communities, communities
        self.source, self.target, self.truth = blocks(self.n, communities)
        edges = {"source": self.source, "target": self.target}
        self.live = LiveClustering.from_graph(edges, communities if k_given else None)
        self.ids = self.live.labels(range(communities)).tolist()

    def nodes(self, community):
        return np.flatnonzero(self.truth == community)

    def merge(self):
        feed(self.live, *random_edges(self.nodes(0), self.nodes(1), 3000), 5)
        self.truth[self.nodes(1)] = 0

    def split(self):
        self.truth[self.nodes(2)[180:]] = self.count
        cut = (self.truth[self.source] + self.truth[self.target] == 2 + self.count) & (
            np.abs(self.truth[self.source] - self.truth[self.target]) == self.count - 2
        )
        self.live.remove_edges(self.source[cut], self.target[cut])

    def birth(self):
        born = np.arange(self.n, self.n + 300)
        self.live.add_edges(*random_edges(born, np.arange(self.n), 600))
        feed(self.live, *random_edges(born, born, 2400), 5)
        self.truth = np.append(self.truth, [self.count + 1] * 300)

    def death(self):
        self.live.remove_nodes(self.nodes(3))

    def gathering(self):
        """Old nodes from all communities turn to each other."""
        chosen = np.arange(200)
        feed(self.live, *random_edges(chosen, chosen, 6000), 5)
        self.truth[chosen] = self.count + 2

    def recluster(self):
        """The events by their type, once every community is seen to be one cluster."""
        result = self.live.recluster()
        labels = self.live.labels(range(len(self.truth)))
        majorities = []
        for community in np.unique(self.truth[labels >= 0]):
            values, counts = np.unique(labels[self.truth == community], return_counts=True)
            assert counts.max() > 0.9 * counts.sum()
            majorities.append(values[counts.argmax()])
        assert len(set(majorities)) == len(majorities) == result.k
        events = {event["type"]: event for event in result.events}
        assert len(events) == len(result.events)
        return events


@pytest.fixture(params=["everything", "what has changed"])
def reviewing(request, monkeypatch):
    """A small graph is reviewed whole. Make it count as large, too."""
    if request.param != "everything":
        monkeypatch.setattr("warmcut.streaming.labels.reclusterer._LARGE", 1)
    return request.param


@pytest.mark.usefixtures("reviewing")
class TestChangesOfStructure:
    def test_each_is_found_and_reported(self):
        scene = Scene(20, k_given=False)
        scene.merge()
        (merge,) = scene.recluster().values()
        assert (merge["type"], sorted(merge["from"])) == ("merge", sorted(scene.ids[:2]))
        assert merge["cluster"] in scene.ids[:2]

        scene.split()
        (split,) = scene.recluster().values()
        assert (split["type"], split["cluster"]) == ("split", scene.ids[2])
        assert split["into"] == scene.live.labels([2, scene.nodes(20)[0]]).tolist()

        scene.birth()
        (birth,) = scene.recluster().values()
        assert (birth["type"], birth["epoch"]) == ("birth", 4)
        assert birth["cluster"] > max(split["into"])

        scene.death()
        (death,) = scene.recluster().values()
        assert (death["type"], death["cluster"]) == ("death", scene.ids[3])
        assert scene.live.labels(range(4, 20)).tolist() == scene.ids[4:]

    @pytest.mark.parametrize("gain", ["split", "birth"])
    @pytest.mark.parametrize("loss", ["merge", "death"])
    def test_with_k_given_one_makes_room_for_another(self, gain, loss):
        scene = Scene(20, k_given=True)
        getattr(scene, gain)()
        assert scene.live.recluster().k == 20
        getattr(scene, loss)()
        scene.recluster()
        assert scene.live.stats().k == 20

    def test_a_community_that_forms_out_of_many(self):
        scene = Scene(20, k_given=False)
        scene.gathering()
        assert list(scene.recluster()) == ["birth"]


def grown_at_random(graph, k, **settings):
    rows = np.random.default_rng(0).permutation(graph.edges)
    live = LiveClustering(k, **settings)
    feed(live, *rows.T, 8, 1)
    return live.recluster()


@pytest.mark.parametrize("pinned", [None, {1: 40}])
@pytest.mark.parametrize(
    "graph", [nx.star_graph(300), nx.cycle_graph(600), nx.balanced_tree(3, 5)], ids=str
)
def test_k_clusters_of_a_connected_graph_are_connected_and_good(graph, pinned):
    result = grown_at_random(graph, 4, pinned=pinned)
    assert result.k == 4
    for members in result.communities():
        pieces = nx.connected_components(graph.subgraph(members))
        assert sum(piece.isdisjoint(pinned or ()) for piece in pieces) <= 1
    assert result.modularity > warmcut.cluster(graph, 4).modularity - 0.03
    assert not pinned or result[1] == 40


@pytest.mark.parametrize("shape", ["moons", "circles", "image"])
def test_k_clear_clusters_replace_those_of_a_sparser_graph(shape):
    if shape == "image":
        x, y = np.indices((40, 40)).reshape(2, -1)
        truth = (np.hypot(x - 10, y - 10) < 6) + 2 * (np.hypot(x - 28, y - 26) < 8)
        graph = nx.convert_node_labels_to_integers(nx.grid_2d_graph(40, 40))
        rows = np.random.default_rng(0).permutation(graph.edges)
        weight = np.where(truth[rows[:, 0]] == truth[rows[:, 1]], 1, 1e-4)
        live = LiveClustering(3)
        for part in np.array_split(np.arange(len(rows)), 8):
            live.add_edges(*rows[part].T, weight[part])
            result = live.recluster()
    else:
        make = make_moons if shape == "moons" else partial(make_circles, factor=0.5)
        points, truth = make(1500, noise=0.07, random_state=1)
        result = grown_at_random(nx.Graph(kneighbors_graph(points, 10)), 2)
    assert ari(result, truth) > 0.97


@pytest.mark.parametrize("islands", [1, 3])
def test_small_islands_are_clear_clusters_beside_two_that_touch(islands):
    centres = [[0, 0], [6, 0], *([30 * each, 30] for each in range(islands))]
    points, truth = make_blobs([1500, 300] + [30] * islands, centers=centres, random_state=1)
    graph = nx.Graph(kneighbors_graph(points, 10))
    assert nx.number_connected_components(graph) == 1 + islands
    large = graph.subgraph(np.flatnonzero(truth == 0).tolist())
    live = LiveClustering.from_graph(large, len(centres))
    live.add_edges(*np.transpose([edge for edge in graph.edges if truth[list(edge)].any()]))
    assert ari(live.recluster(), truth) > 0.97


def test_a_fresh_run_that_takes_a_few_of_many_islands_for_clusters_moves_no_one(monkeypatch):
    def islands_first(level, options):
        found, islands = (
            compressive(level, options),
            level.components_within(np.zeros(level.n, "i")),
        )
        return found._replace(labels=islands * (islands < options.k), chosen_by="gap")

    source, target, _ = blocks(N, 4)
    live = LiveClustering(4)
    live.add_edges(source, target)
    live.add_edges(*cliques(*np.arange(N, N + 80).reshape(-1, 8)))
    before = live.recluster()
    monkeypatch.setattr("warmcut.core.methods.recluster.compressive", islands_first)
    live.add_edges(source[:500], target[:500])
    assert live.recluster().to_dict() == before.to_dict()


def test_a_fresh_run_that_lumps_all_clusters_makes_no_move_cheaper(monkeypatch):
    def lumped(level, options):
        labels = level.singletons() * (level.singletons() < options.k)
        return compressive(level, options)._replace(labels=labels, chosen_by="gap")

    rows = np.random.default_rng(0).permutation(nx.barabasi_albert_graph(N, 3, seed=0).edges)
    live = LiveClustering(K)
    feed(live, *rows[:-90].T, 10, 1)
    monkeypatch.setattr("warmcut.core.methods.recluster.compressive", lumped)
    live.add_edges(*rows[-90:].T)
    live.recluster()
    assert live.stats().churn < 0.05


def test_under_a_given_k_a_small_epoch_rejoins_what_has_come_loose(monkeypatch):
    monkeypatch.setattr("warmcut.streaming.labels.reclusterer._LARGE", 1)
    source, target, truth = blocks(N, 3)
    live = LiveClustering.from_graph({"source": source, "target": target}, 3)
    other = int(np.argmax(truth != truth[0]))
    monkeypatch.delattr("warmcut.streaming.labels.reclusterer.recluster")
    live.add_edges([0, "a", "b", "c"], ["a", "b", "c", "a"])
    live.recluster()
    live.add_edges(["c"], [other], 0.1)
    live.remove_edges([0], ["a"])
    assert {live.recluster()[node] for node in "abc"} == {live.labels([other])[0]}

    monkeypatch.delattr("warmcut.streaming.labels.reclusterer.connected")
    live.remove_edges(["c"], [other])  # an island may stay
    assert live.recluster()["a"] == live.labels([other])[0]


@pytest.mark.parametrize("how", ["comes", "is cut off", "is left over"])
def test_exactly_k_components_are_the_clusters_for_as_long_as_they_last(how, reviewing):
    source, target, truth = blocks(N, 4)
    kept = truth[source] % 2 == truth[target] % 2
    live = LiveClustering(3)
    if how != "comes":
        live.add_edges(*cliques("abc", ["a", 0] if how == "is cut off" else "xy"))
    feed(live, source[kept], target[kept], 4, 1)
    assert min(live.sizes().values()) > N / 5
    if how == "comes":
        live.add_edges(*cliques("abc"))
    else:
        live.remove_edges(*cliques(["a", 0] if how == "is cut off" else "xy"))
    result = live.recluster()
    assert sorted(result.sizes.values()) == [3, N / 2, N / 2]
    assert result.totals.cut.sum() == 0

    live = LiveClustering.restore(live.snapshot())
    live.add_edges(*cliques("uv", "wz"))
    assert min(live.recluster().sizes.values()) > N / 5


def test_too_high_a_k_does_not_flap():
    source, target, _ = blocks(1000, 10, degree=40)
    live, first = LiveClustering(13), len(source) - 60 * 40
    live.add_edges(source[:first], target[:first])
    live.recluster()
    feed(live, source[first:], target[first:], 60, 1)
    assert live.next_cluster <= 13 + 3


@pytest.mark.parametrize("k", [None, 20])
def test_labels_recover_when_much_weight_leaves(k, monkeypatch):
    monkeypatch.setattr("warmcut.streaming.labels.reclusterer._LARGE", 1)
    source, target, truth = blocks(2000, 20)
    live = LiveClustering.from_graph({"source": source, "target": target}, k)
    live.add_edges([0], [1], 50 * len(source))
    live.recluster()
    live.remove_edges([0], [1])
    assert ari(live.recluster(), truth) > 0.98


def test_an_id_passes_to_other_nodes_only_with_an_event():
    """One group, of which the oldest node is replaced in each epoch."""
    live, since = LiveClustering(), 0
    live.add_edges(*cliques(range(6)))
    live.recluster()
    for first in range(1, 20):
        live.remove_nodes([first - 1])
        live.add_edges(range(first, first + 5), [first + 5] * 5)
        result = live.recluster()
        turnover = {"type": "turnover", "epoch": first + 1, "cluster": 0, "size": 6, "moved": 1}
        assert (result.sizes, result.events) == ({0: 6}, [turnover] * (first == since + 6))
        since = first if result.events else since


def test_a_small_epoch_reviews_nothing_and_splits_off_what_has_come_loose(monkeypatch):
    monkeypatch.setattr("warmcut.streaming.labels.reclusterer._LARGE", 1)
    source, target, _ = blocks(N, 3)
    live = LiveClustering.from_graph({"source": source, "target": target})
    live.add_edges([0, "a"], ["a", "b"])
    with monkeypatch.context() as patch:
        patch.delattr("warmcut.streaming.labels.reclusterer.recluster")
        before = live.recluster()
    live.remove_edges([0], ["a"])
    assert [event["type"] for event in live.recluster().events] == ["split"]
    assert live.members(live.labels(["a"])[0]) == ["a", "b"]
    assert before["a"] == before[0]


@pytest.mark.parametrize("change", ["merge", "split", "birth"])
def test_a_slow_change_is_found_as_early_as_a_fresh_run_finds_it(change, reviewing):
    source, target, truth = blocks(2000, 20)
    live = LiveClustering.from_graph({"source": source, "target": target})
    one, other = (np.flatnonzero(truth == community) for community in (0, 1))
    if change == "split":
        one, other = one[:50], one[50:]
        cut = np.isin(source, one) & np.isin(target, other)
        cut |= np.isin(source, other) & np.isin(target, one)
        rows, edit = (source[cut], target[cut]), live.remove_edges
    elif change == "merge":
        rows, edit = random_edges(one, other, 200), live.add_edges
    else:
        other = np.arange(2000, 2100)
        live.add_edges(np.repeat(other, 3), np.random.default_rng(0).integers(2000, size=300))
        rows, edit = random_edges(other, other, 1000), live.add_edges

    def has_changed(result):
        left, right = (
            np.bincount([result[node] for node in part]).argmax() for part in (one, other)
        )
        if change == "birth":
            return len(set(result.members(right)) ^ set(other)) < 20
        return (left == right) == (change == "merge")

    live.recluster()
    seen = []
    for step in np.array_split(np.arange(len(rows[0])), 10):
        edit(rows[0][step], rows[1][step])
        result = live.recluster()
        seen.append((has_changed(result), has_changed(warmcut.cluster(result.graph))))
    warm, fresh = np.array(seen).T
    assert warm[-1]
    assert warm.argmax() <= fresh.argmax() + (reviewing != "everything")  # until a review is due
