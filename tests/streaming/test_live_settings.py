"""Settings that change under a saved graph."""

import networkx as nx
import numpy as np
import pytest
from brokers import clique, groups
from sklearn.metrics import adjusted_rand_score

import warmcut
from warmcut import InputError, LiveClustering

RING = nx.ring_of_cliques(40, 5)


def started(**settings):
    live = LiveClustering.from_graph(RING, **settings)
    live.changes()
    return live


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ({}, {"k": 5}),
        ({"k": 5}, {"k": 40}),
        ({"k": 3}, {"k": None}),
        ({}, {"resolution": 8}),
        ({"resolution": 8}, {"resolution": 0.05}),
        ({"resolution": 8}, {"min_cluster_size": 8}),
    ],
)
def test_the_next_epoch_is_as_good_as_a_fresh_run(before, after):
    # Saved once more in between, as a service that is killed before that epoch would be.
    live = LiveClustering.restore(started(**before).snapshot(), **after)
    found = LiveClustering.restore(live.snapshot()).recluster()
    fresh = warmcut.cluster(RING, **before | after)
    resolution = (before | after).get("resolution", 1)
    ours, theirs = (
        nx.community.modularity(RING, each.communities(), resolution=resolution)
        for each in (found, fresh)
    )
    assert ours > 0.97 * theirs
    assert found.k == (after.get("k") or found.k)
    assert min(found.sizes.values()) >= after.get("min_cluster_size", 1)


@pytest.mark.parametrize("changes", [{"seed": 5}, {"k": 40}, {"resolution": 7}, {"k": 39}])
def test_clusters_that_match_keep_their_ids(changes):
    live = LiveClustering.restore(started(resolution=8).snapshot(), **changes)
    live.recluster()
    assert len(live.changes()) == 5 * (changes == {"k": 39})


@pytest.mark.parametrize("most", [None, 3])
def test_into_a_hierarchy_and_back(most):
    flat = started()
    nested = LiveClustering.restore(flat.snapshot(), hierarchical=True, max_cluster_size=most)
    nested.add_edges([0, 1], ["new", "new"])
    nested.recluster()
    smallest = nested.hierarchy().levels[-1 - bool(most)]
    assert adjusted_rand_score(np.arange(200) // 5, [smallest[node] for node in range(200)]) == 1
    assert max(nested.sizes().values()) <= (most or 6)
    again = LiveClustering.restore(nested.snapshot(), hierarchical=False, max_cluster_size=None)
    assert again.recluster().modularity > 0.97 * flat.clustering().modularity


def test_a_shorter_window_is_as_if_it_had_always_been():
    source, target, time = np.random.default_rng(0).integers(60, size=(3, 500))
    long, short = LiveClustering(window=40), LiveClustering(window=10)
    for live in long, short:
        live.add_edges(source, target, time=np.sort(time))
    shortened = LiveClustering.restore(long.snapshot(), window=10)
    assert shortened.graph().edges == short.graph().edges
    assert shortened.stats().total_weight == short.stats().total_weight < long.stats().total_weight


@pytest.mark.parametrize(
    "changes",
    [{"window": 50}, {"window": None}, {"repeats": "last"}, {"max_degree": 3}, {"ignore_nodes": 1}],
)
def test_what_would_change_the_stored_edges_is_refused(changes):
    with pytest.raises(InputError, match=f"{min(changes)} cannot change"):
        LiveClustering.restore(LiveClustering(window=40).snapshot(), **changes)


def test_pins_must_fit_the_new_settings():
    pinned = started(pinned={0: 7, 50: 8, 100: 9}).snapshot()
    for changes in {"k": 2}, {"hierarchical": True}:
        with pytest.raises(InputError, match="pinned"):
            LiveClustering.restore(pinned, **changes)
    assert LiveClustering.restore(pinned, k=3).recluster().sizes.keys() == {7, 8, 9}


def test_the_service_takes_a_new_setting_in_place(stream):
    """The topic has nothing new, and the last epoch was of this very graph."""
    a, b, c = range(8), range(10, 14), range(20, 24)
    links = [{"source": 0, "target": 10}, *({"source": n, "target": n + 10} for n in (10, 11))]
    stream.create().send([clique(a), clique(b), clique(c), links])
    service = stream.serve()
    before = stream.labels(stream.epoch(nodes=16, k=3))
    service.stop()
    service = stream.serve(LiveClustering(resolution=0.2, text_ids=True))
    after = stream.labels(last := stream.epoch(k=2))
    assert groups(after) == [set(a), {*b, *c}]
    assert after["0"] == before["0"]
    service.stop()
    stream.serve(LiveClustering(hierarchical=True, text_ids=True))
    nested = stream.labels(stream.epoch(last["epoch"]))
    assert all(label["path"][-1] == label["cluster"] for label in nested.values())
    assert nested["0"]["cluster"] == before["0"]["cluster"]
