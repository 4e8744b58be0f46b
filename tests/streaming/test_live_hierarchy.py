"""A live hierarchy, and each epoch's account. Sets of nodes and NetworkX are the oracles."""

import pickle
from itertools import pairwise

import networkx as nx
import numpy as np
import pytest
from hypothesis import Phase, given, settings
from hypothesis import strategies as st
from sklearn.metrics import adjusted_rand_score
from streams import cliques, feed, random_edges
from synthetic import drawn

import warmcut
from warmcut import InputError, LiveClustering


def as_networkx(live):
    graph = live.graph()
    result = nx.empty_graph(graph.nodes)
    for u, v, weight in zip(*graph.pairs(), strict=True):
        result.add_edge(graph.nodes[u], graph.nodes[v], weight=weight)
    return result


def communities(live):
    """Each cluster's members and inner weight, at every level."""
    graph = as_networkx(live)
    levels = live.hierarchy().levels if live.settings.hierarchical else [live.clustering()]
    found = [(cluster, set(level.members(cluster))) for level in levels for cluster in level.sizes]
    assert len(found) == len(dict(found))
    return {cluster: (nodes, graph.subgraph(nodes).size("weight")) for cluster, nodes in found}


def check_tree(live):
    graph, tree = as_networkx(live), live.hierarchy()
    assert tree.leaves.to_dict() == live.clustering().to_dict()
    assert max(tree.leaves.sizes.values(), default=0) <= (live.settings.max_cluster_size or np.inf)
    for level in tree.levels:
        assert all(nx.is_connected(graph.subgraph(part)) for part in level.communities())
    for upper, lower in pairwise(tree.levels):
        assert len(set(zip(upper.labels, lower.labels, strict=True))) == len(set(lower.labels))


def check_account(live, before, after):
    expected = {}
    for cluster in before.keys() | after.keys():
        (old, old_weight), (new, weight) = (at.get(cluster, (set(), 0)) for at in (before, after))
        if old != new or abs(weight - old_weight) > 1e-9:
            row = len(new), len(new - old), len(old - new), weight, weight - old_weight
            expected[cluster] = pytest.approx(row, abs=1e-4)
    rows = (list(row.values()) for row in live.changed_clusters().to_pylist())
    assert {cluster: tuple(row) for _, cluster, *row in rows} == expected


@pytest.mark.filterwarnings("error", "ignore::ResourceWarning")
@settings(max_examples=12, phases=[Phase.generate])
@given(
    st.integers(0, 2**32),
    st.sampled_from(
        [{"hierarchical": False}, {}, {"max_cluster_size": 1}, {"max_cluster_size": 5}]
    ),
    st.sampled_from([12, 200]),
)
def test_any_stream_gives_a_tree_and_a_true_account(seed, options, count):
    rng = np.random.default_rng(seed)
    live, twin = (LiveClustering(window=6, **{"hierarchical": True} | options) for _ in "ab")
    before, retired, told = {}, set(), {}
    for time in range(10):
        source = rng.integers(count, size=rng.choice([1, count // 10, count // 2]))
        target, gone = source + rng.geometric(0.3, len(source)) - 1, rng.integers(count, size=2)
        weight = rng.choice([0.3, 1, 7], len(source))
        table = live.hierarchy().to_arrow() if time and live.settings.hierarchical else None
        for each in live, twin:
            each.add_edges(source, target, weight, time=time)
            each.remove_nodes(gone)
        live = pickle.loads(pickle.dumps(live))
        assert table is None or live.hierarchy().to_arrow() == table
        assert live.recluster().events == twin.recluster().events
        assert live.changed_clusters() == twin.changed_clusters()
        if live.settings.hierarchical:
            check_tree(live)
        after = communities(live)
        check_account(live, before, after)
        assert not after.keys() & retired
        before, retired = after, retired | (before.keys() - after.keys())

        changes, _ = live.changes(), twin.changes()
        assert [told.pop(node)[-1] for node in changes.gone] == changes.gone_from.tolist()
        assert [told.get(node, [-1])[-1] for node in changes.nodes] == changes.previous.tolist()
        paths = changes.clusters[:, None] if changes.paths is None else changes.paths
        told |= zip(changes.nodes, paths.tolist(), strict=True)
        assert told.keys() == set(live.graph().nodes)
        for node, path in zip(told, live.paths(list(told)).tolist(), strict=True):
            assert told[node] == path or told[node][-1] == path[-1] == -1


def nested(groups=6, blocks=5, size=40):
    fine = np.arange(groups * blocks * size) // size
    edges = drawn((fine, 12), (fine // blocks, 4), (fine * 0, 1))
    order = np.random.default_rng(0).permutation(len(edges["source"]))
    return edges["source"][order], edges["target"][order], [fine // blocks, fine]


@pytest.mark.parametrize("epochs", [1, 5, 60])
def test_nested_blocks_come_out_however_they_grow(epochs):
    source, target, truths = nested()
    live = LiveClustering(hierarchical=True)
    feed(live, source, target, epochs, recluster_every=1)
    for truth, level in zip(truths, live.hierarchy().levels, strict=True):
        assert adjusted_rand_score(truth[level.nodes], level.labels) > 0.97


def test_a_random_block_that_grows_is_not_left_split():
    live = LiveClustering(hierarchical=True)
    feed(live, *random_edges(range(500), range(500), 3000), 40, recluster_every=1)
    assert [level.k for level in live.hierarchy().levels] == [1]


@pytest.fixture
def live():
    source, target, _ = nested(20, 5)
    return LiveClustering.from_graph({"source": source, "target": target}, hierarchical=True)


def test_a_new_ring_is_born_and_nothing_else_moves(live):
    ring, before = list(range(10_000, 10_010)), live.hierarchy()
    live.add_edges([*ring, 0, 1], [*ring[1:], ring[0], ring[0], ring[5]])
    assert ring[0] not in live.hierarchy().leaves
    assert live.paths(ring[:1]).tolist() == [before.path(0)]
    (birth,) = live.recluster().events
    assert (birth["type"], birth["level"], birth["moved"]) == ("birth", 1, 10)
    assert live.hierarchy().members(birth["cluster"]) == ring
    assert all(live.hierarchy().path(node) == before.path(node) for node in before.leaves.nodes)


def test_two_leaves_merge_and_part_again(live):
    ties, one, other = random_edges(range(40), range(40, 80), 250), *live.labels([0, 40])
    live.add_edges(*ties)
    (merge,) = live.recluster().events
    assert (merge["type"], merge["moved"], sorted(merge["from"])) == ("merge", 40, [one, other])
    live.remove_edges(*ties)
    split = live.recluster().events[0]
    assert (split["type"], split["cluster"], split["moved"]) == ("split", merge["cluster"], 40)


@pytest.mark.parametrize("most", [None, 10])
def test_a_rebuilt_graph_takes_up_the_published_paths(most):
    source, target, _ = nested()
    live, again = (LiveClustering(seed=s, hierarchical=True, max_cluster_size=most) for s in (0, 1))
    feed(live, source, target, 4, recluster_every=1)
    again.add_edges(source[::-1], target[::-1])
    told = live.changes()
    given = {"epoch": live.epoch, "next_cluster": live.next_cluster, "paths": told.paths}
    again.adopt(told.nodes, told.clusters, **given)
    again.add_edges(["new"], [0])
    again.recluster()
    check_tree(again)
    assert (again.paths(told.nodes) != told.paths).any(1).mean() < 0.02
    assert {"new"} <= set(again.changes().nodes)


@pytest.mark.parametrize("hierarchical", [False, True])
def test_a_restart_between_epochs_keeps_the_account(hierarchical):
    live = LiveClustering.from_graph(nx.ring_of_cliques(30, 5), hierarchical=hierarchical)
    told, before = live.changes(), communities(live)
    live.add_edges([0, "new"], [1, 22], weight=3)
    live.remove_nodes(range(50, 55))
    live.adopt(told.nodes, told.clusters, epoch=1, next_cluster=live.next_cluster, paths=told.paths)
    live.recluster()
    check_account(live, before, communities(live))


@pytest.mark.parametrize("options", [{}, {"hierarchical": True, "max_cluster_size": 3}])
@pytest.mark.parametrize("paths", [None, [[5, 0]] * 4 + [[5, 1]] * 4])
def test_labels_of_the_other_kind_are_adopted_and_published_anew(options, paths):
    live = LiveClustering(**options)
    live.add_edges(*cliques(range(4), range(4, 8), [3, 4]))
    live.adopt(range(8), [0] * 4 + [1] * 4, epoch=1, next_cluster=6, settled=True, paths=paths)
    assert live.recluster().k == (4 if options else 2)
    # Each is published anew if it gains or loses its path, and else if the cap has moved it.
    assert len(live.changes()) == (8 if bool(options) != bool(paths) else 4 * bool(options))
    if options:
        check_tree(live)


def test_new_members_of_a_flat_cluster_are_in_the_table():
    live = LiveClustering.from_graph(nx.ring_of_cliques(4, 6))
    live.add_edges(range(100, 140), [1] * 40, weight=0.25)
    assert live.recluster().events == []
    row = {"level": 0, "cluster": live.labels([1])[0], "size": 46, "joined": 40, "left": 0}
    assert live.changed_clusters().to_pylist() == [row | {"weight": 25, "weight_change": 10}]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"hierarchical": False, "max_cluster_size": 3}, "needs hierarchical=True"),
        ({"max_cluster_size": 0}, "max_cluster_size must be"),
        *(({name: 2}, f"{name} is for flat") for name in ("k", "resolution", "min_cluster_size")),
        *(({name: {"a": 1}}, f"{name} is for flat") for name in ("initial", "pinned")),
        ({"hierarchical": False}, "has flat labels"),
    ],
)
def test_settings_that_do_not_fit_are_named(options, message):
    with pytest.raises(InputError, match=message):
        LiveClustering(**{"hierarchical": True} | options).hierarchy()


@pytest.mark.parametrize("paths", [[[2, 0]], [[2, 0], [0]], [[2, 0], [3, 0]], [[2, 1], [2, 1]]])
def test_paths_that_are_no_tree_are_refused(paths):
    with pytest.raises(InputError, match="path"):
        LiveClustering(hierarchical=True).adopt(
            [7, 8], [0, 0], epoch=1, next_cluster=4, paths=paths
        )


def test_before_the_first_epoch_the_hierarchy_is_a_fresh_one():
    graph, live = nx.ring_of_cliques(30, 5), LiveClustering(hierarchical=True)
    assert live.hierarchy().to_arrow().num_rows == 0
    live.add_graph(graph)
    assert live.hierarchy().leaves.communities() == warmcut.hierarchy(graph).leaves.communities()
    check_tree(live)
