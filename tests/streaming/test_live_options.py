"""A live graph takes its options as `cluster` does."""

from datetime import timedelta

import networkx as nx
import numpy as np
import pytest
from streams import cliques, weights_of
from synthetic import blocks

import warmcut
from warmcut import InputError, LiveClustering
from warmcut.streaming.service.checkpoints import Checkpoints, ServiceState
from warmcut.streaming.service.errors import ServiceError
from warmcut.streaming.service.settings import BrokerSettings, ServiceSettings

TYPES = {"source_type": "user", "target_type": "item"}


@pytest.mark.parametrize("text_ids", [False, True])
@pytest.mark.parametrize(
    ("types", "ignored", "left"),
    [
        (TYPES, ("user", 17), 2),
        (TYPES, "user:17", 2),
        (TYPES, [("item", np.int64(17))], 3),
        ({}, None, 4),
        ({}, np.int64(17), 1),
        ({}, np.array([1, 2]), 1),
        ({}, (1, 2), 1),
    ],
)
def test_each_form_of_ignore_nodes(types, ignored, left, text_ids):
    table = {"source": [17, 17, 3, 1], "target": [1, 2, 17, 2]}
    live = LiveClustering(**types, ignore_nodes=ignored, text_ids=text_ids)
    live.add_edges(**table)
    expected = warmcut.to_graph(table, **types, ignore_nodes=ignored)
    assert weights_of(live.graph()) == weights_of(expected)
    assert expected.edges == left
    assert LiveClustering.restore(live.snapshot()).settings == live.settings


def history(factor, k, window, real):
    """The labels after each batch and each epoch of a stream with many ties, and its graph."""
    source, target, _ = blocks(600, 6, degree=6, mixing=0.45)
    rng = np.random.default_rng(1)
    weights = rng.uniform(0.1, 9, len(source)) if real else rng.integers(1, 4, len(source))
    live, seen = LiveClustering(k, window=window), []
    for step, rows in enumerate(np.array_split(rng.permutation(len(source)), 12)):
        live.add_edges(source[rows], target[rows], weights[rows] * factor, time=step)
        live.remove_edges(source[rows[::9]], target[rows[::9]], 0.5 * factor)
        seen.append(live.labels(range(600)))
        if step % 2:
            live = LiveClustering.restore(live.snapshot())
            seen.append(live.recluster().labels)
    return np.concatenate(seen), live


@pytest.mark.parametrize(("k", "window", "real"), [(None, None, 0), (6, None, 1), (None, 7, 0)])
def test_the_unit_of_the_weights_changes_no_label(k, window, real):
    labels, live = history(1, k, window, real)
    for factor in 0.1, 3, 1 / 3, 7e-90, 1.3e90:
        scaled_labels, scaled = history(factor, k, window, real)
        np.testing.assert_array_equal(scaled_labels, labels)
        np.testing.assert_allclose(scaled.graph().pairs()[2], live.graph().pairs()[2] * factor)
        assert scaled.stats().total_weight == pytest.approx(live.stats().total_weight * factor)


def test_weights_come_back_to_the_last_bit_whatever_came_first():
    live = LiveClustering()
    live.add_edges([0], [1])
    before = live.clustering()
    live.add_edges([1, 2, 3], [2, 3, 4], [0.1, 1e-300, 1e100])
    assert before.graph.pairs()[2].tolist() == [1]
    assert live.graph().pairs()[2].tolist() == [1, 0.1, 1e-300, 1e100]
    live.remove_nodes([4])
    assert live.stats().total_weight == pytest.approx(1.1, rel=1e-14)


def test_from_graph_takes_every_setting_and_reads_as_cluster_does():
    table = {"a": [1, 1, 2, 3], "b": [1, 2, 2, 3], "w": [2, 3, 4, 5], "weight": [9] * 4}
    reading = {"source": "a", "target": "b", "weight": "w", "bipartite": True}
    live = LiveClustering.from_graph(table, resolution=2, window="7d", **reading)
    assert weights_of(live.graph()) == weights_of(warmcut.to_graph(table, **reading))
    assert (
        live.settings == LiveClustering(resolution=2, window=timedelta(7), bipartite=True).settings
    )
    live.add_edges([3], [3], time=0)
    assert (len(live), live.stats().total_weight) == (6, 15)
    karate = nx.karate_club_graph()
    assert LiveClustering.from_graph(karate, weight=None).stats().total_weight == 78
    assert len(LiveClustering.from_graph(karate, resolution=4).sizes()) > 6


def test_nodes_that_a_graph_ignores_stay_ignored():
    live = LiveClustering()
    live.add_edges([0, 7], [7, 8])
    live.add_graph(warmcut.to_graph([(0, 1), (1, 2), (2, 3)], ignore_nodes=[0]))
    for each in live, LiveClustering.restore(live.snapshot()):
        each.add_edges([0], [3])
        assert set(weights_of(each.graph())) == set(map(frozenset, [(1, 2), (2, 3), (7, 8)]))
        assert (each.graph().ignored, each.labels([0]).tolist()) == ([0], [-1])


def test_small_clusters_join_a_neighbour_and_islands_stay():
    lives = LiveClustering(), LiveClustering(min_cluster_size=5)
    for live in lives:
        live.add_edges(*cliques(range(6), range(6, 12), "abcd", [0, "a"], [0, 6], "xy"))
    assert [sorted(live.recluster().sizes.values()) for live in lives] == [[2, 4, 6, 6], [2, 6, 10]]
    live.remove_nodes([9, 10, 11])
    assert sorted(live.recluster().sizes.values()) == [2, 13]
    with pytest.raises(InputError, match="min_cluster_size"):
        LiveClustering(2, min_cluster_size=5)


def test_iterations_are_those_of_cluster():
    graph = warmcut.to_graph(nx.grid_2d_graph(40, 40))
    few, many = (LiveClustering.from_graph(graph, iterations=count) for count in (1, 6))
    assert many.stats().modularity > few.stats().modularity
    assert LiveClustering.restore(many.snapshot()).settings == many.settings != few.settings


def test_seeds_are_those_of_cluster():
    assert LiveClustering(seed=-1).settings == LiveClustering(seed=2**63 - 1).settings
    live = LiveClustering(seed=None)
    assert LiveClustering(seed=None).settings != live.settings
    assert LiveClustering.restore(live.snapshot()).settings == live.settings


def test_a_checkpoint_fits_settings_that_mean_the_same(broker, tmp_path):
    with Checkpoints(ServiceSettings(BrokerSettings(broker), tmp_path)) as checkpoints:
        checkpoints.save(ServiceState(LiveClustering(ignore_nodes=["1", "b"], bipartite=True)))
        same = {"ignore_nodes": ("b", 1), "source_type": "source", "target_type": "target"}
        assert checkpoints.load(LiveClustering(**same)).live.settings.ignore_nodes == {"1", "b"}
        with pytest.raises(ServiceError, match="max-degree None, not 3"):
            checkpoints.load(LiveClustering(**same, max_degree=3))
        changed = checkpoints.load(LiveClustering(**same, min_cluster_size=3))
        assert changed.live.settings.method.min_cluster_size == 3
