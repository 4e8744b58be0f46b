"""What rows mean to a live graph: ids, deletes, windows, excluded nodes and bad batches."""

import gc
import pkgutil
import signal
import weakref
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime, timedelta

import networkx as nx
import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from streams import cliques, feed, weights_of
from synthetic import blocks

from warmcut import InputError, LiveClustering, to_graph


def state_bytes(live):
    return sum(v.nbytes for v in live.snapshot().state.values() if isinstance(v, np.ndarray))


def pairs(live):
    return {"".join(sorted(map(str, pair))): w for pair, w in weights_of(live.graph()).items()}


@pytest.mark.parametrize(
    "nodes",
    [
        np.array([-(2**63), 0, 2**63 - 1]),
        np.array([1, 2**63, 2**64 - 1], np.uint64),
        [10**30, 7, -(10**30)],
        ["007", "7", 7],
        pa.array(["skipped", "", "NA", "名前"])[1:],
        pa.chunked_array([["a"], ["b", "c"]]).dictionary_encode(),
        pa.array([b"\x00", b"\xff", b"a"]),
        pd.Series(["x", "y", "z"]),
        [("user", 1), ("user", "1"), "user:1"],
        [("a:b", "c"), ("a", "b:c"), frozenset([1.5])],
    ],
)
def test_ids_come_back_as_they_went_in(nodes):
    expected = [node.as_py() if isinstance(node, pa.Scalar) else node for node in nodes]
    live = LiveClustering()
    live.add_edges(nodes, [*expected[1:], expected[0]])
    assert live.clustering().nodes == expected
    assert live.labels(expected).tolist() == [0, 0, 0]


def test_text_ids_are_one_node_in_the_form_first_seen():
    live = LiveClustering(text_ids=True)
    live.add_edges([1, "1", "01"], ["2", 2, 2])
    assert live.clustering().nodes == [1, "01", "2"]
    assert pairs(live) == {"12": 2, "012": 1}
    with pytest.raises(InputError, match=r"row 1: .* neither text nor an integer"):
        live.add_edges([1, 2.5], [3, 4])


@pytest.mark.parametrize("text_ids", [False, True])
def test_typed_nodes_are_told_apart(text_ids):
    live = LiveClustering(source_type="user", target_type="item", text_ids=text_ids)
    live.add_edges(np.array([17, 18]), np.array([17, 17]))
    assert live.clustering().nodes == [("user", 17), ("user", 18), ("item", 17)]
    assert ("user:17" in live) == text_ids
    live.remove_nodes([("user", 17)])
    assert pairs(live) == {"('item', 17)('user', 18)": 1}
    live.apply(live.batch([None], [17], op="delete_node"))
    assert len(live) == 0


@pytest.mark.parametrize("repeats", ["sum", "last"])
def test_a_stream_gives_the_graph_of_its_table(repeats):
    rng = np.random.default_rng(0)
    rows = {"source": rng.integers(300, size=900), "target": rng.integers(40, size=900)}
    rows["weight"] = rng.integers(3, size=900)
    options = {"repeats": repeats, "ignore_nodes": [3, "4"], "max_degree": 19}
    live = LiveClustering(**options)
    live.apply(live.batch_from(pa.table(rows)))
    expected = to_graph(rows, **options)
    assert weights_of(live.graph()) == weights_of(expected)
    assert set(live.graph().nodes) == set(expected.nodes)
    assert set(live.hubs()) == set(expected.ignored) - {3, 4} != set()


def test_a_hub_that_was_set_aside_gets_no_more_edges():
    live = LiveClustering(max_degree=2)
    for leaf in "abcd":
        live.add_edges(["hub"], [leaf])
    live.add_edges(["a"], ["b"])
    assert (pairs(live), live.hubs(), live.stats().ignored_rows) == ({"ab": 1}, ["hub"], 1)
    assert live.labels(["hub", "c", "d"]).tolist() == [-1, -1, -1]


def test_long_rows_are_edited_in_place():
    rng, live, expected = np.random.default_rng(0), LiveClustering(), {}
    for turn in range(30):
        source, target = rng.integers(3, size=500), rng.integers(600, size=500)
        deletes = rng.random(500) < (0.2 if turn % 10 < 6 else 0.95)
        live.apply(live.batch(source, target, op=deletes.tolist()))
        for pair, delete in zip(
            map(frozenset, zip(source, target, strict=True)), deletes, strict=True
        ):
            expected[pair] = 0 if delete else expected.get(pair, 0) + 1
        assert weights_of(live.graph()) == {p: w for p, w in expected.items() if w and len(p) == 2}


def test_subtracting_leaves_no_residue_and_counts_what_is_absent():
    live = LiveClustering()
    live.add_edges(list("aaac"), list("bbbd"), [0.1, 0.1, 0.1, 5])
    live.remove_edges(list("bcx"), list("ady"), [0.3, 2, 1])
    assert pairs(live) == {"cd": 3}
    live.remove_edges(id=["nothing"])
    live.remove_nodes({"x"})
    assert (live.stats().absent_deletes, len(live)) == (3, 2)


def test_edges_with_ids():
    live = LiveClustering()
    live.add_edges(["a"], ["b"], 10)
    for _ in range(2):
        live.recluster()
        live.add_edges(list("aab"), list("bbc"), [1, 2, 4], id=["e1", "e2", "e3"])
    assert (pairs(live), live.stale) == ({"ab": 13, "bc": 4}, False)
    live.remove_edges(id=["e1"])
    live.add_edges(["c"], ["d"], 4, id=["e3"])
    assert (pairs(live), live.edge_ids()) == ({"ab": 12, "cd": 4}, ["e2", "e3"])


def test_a_light_row_outlives_a_heavy_one():
    live = LiveClustering(window=10)
    live.add_edges(list("aab"), list("bbc"), [1e18, 0.5, 1], time=[0, 5, 5])
    live.advance(10)
    assert (pairs(live), live.stats().total_weight) == ({"ab": 0.5, "bc": 1}, 1.5)


def test_late_and_out_of_order_rows():
    def at(minute):
        return datetime(2020, 1, 1, 0, minute, tzinfo=UTC)

    live = LiveClustering(window=timedelta(minutes=10))
    live.add_edges(list("ace"), list("bdf"), time=[at(20), at(11), at(10)])
    assert pairs(live) == {"ab": 1, "cd": 1}
    live.advance(at(21))
    stats = live.stats()
    assert (pairs(live), stats.late_rows, stats.expired_rows) == ({"ab": 1}, 1, 1)


@pytest.mark.parametrize("subscribed", [False, True])
def test_memory_stays_flat_under_a_window(subscribed):
    """Nodes, edge ids and islands all keep turning over."""
    live, rng, sizes = LiveClustering(window=10), np.random.default_rng(0), []
    live.recluster()
    for step in range(200):
        ends = [[f"node {node}" for node in rng.integers(300, size=100) + step * 100] for _ in "st"]
        live.add_edges(*ends, time=step, id=np.arange(100) + step * 100)
        if subscribed:
            live.changes()
        if step % 10 == 9:
            sizes.append(state_bytes(live))
    assert max(sizes[10:]) < 1.1 * max(sizes[:10]) < 1_500_000


def test_a_node_that_has_left_is_let_go():
    class Node:
        pass

    live, node = LiveClustering(window=1), Node()
    live.add_edges([node], [0], time=0)
    node = weakref.ref(node)
    live.add_edges(range(1, 200), range(2, 201), time=5)
    gc.collect()
    assert node() is None


@pytest.mark.parametrize(
    ("columns", "message"),
    [
        ({"weight": [1, -1]}, r"row 1: edge \('y', 'z'\) has the weight -1"),
        ({"weight": [np.nan, 1]}, "row 0: .* weight nan"),
        ({"weight": [1, "heavy"]}, "row 1: .* weight 'heavy'"),
        ({"weight": [1, 1e200]}, "row 1: .* more than the limit"),
        ({"source": ["x", None]}, "row 1: the source is missing"),
        ({"target": pa.array([None, "z"])}, "row 0: the target is missing"),
        ({"id": [None, []]}, "row 1: the id .* is not hashable"),
        ({"time": [1, None]}, "row 1: the time is missing, and a window needs it"),
        ({"time": [1, "soon"]}, "row 1: the time 'soon'"),
        ({"op": pa.array([None, "remove"])}, "row 1: the op 'remove'"),
        ({"target": ["y"]}, "source has 2, target has 1"),
    ],
)
def test_a_bad_batch_names_its_row_and_changes_nothing(columns, message):
    live = LiveClustering(window=5)
    live.add_edges(["a"], ["b"], time=0)
    before = live.snapshot().state
    with pytest.raises(InputError, match=message):
        live.apply(live.batch(**{"source": ["x", "y"], "target": ["y", "z"], "time": 9} | columns))
    np.testing.assert_equal(live.snapshot().state, before)


@pytest.mark.parametrize(
    "settings",
    [
        {"k": 0},
        {"k": 2.5},
        {"window": -1},
        {"repeats": "max"},
        {"source_type": "user"},
        {"seed": "1"},
    ],
)
def test_bad_settings_are_named(settings):
    with pytest.raises(InputError, match=next(iter(settings))):
        LiveClustering(**settings)


def test_an_empty_graph_answers():
    live = LiveClustering(3)
    live.add_edges([], [])
    live.refilter()
    assert (live.recluster().k, live.labels([1]).tolist(), live.stats().modularity) == (0, [-1], 0)
    assert not live.features([1]).any()


@pytest.mark.parametrize("k", [None, 2])
def test_from_nothing_one_edge_at_a_time(k):
    live, (source, target) = LiveClustering(k), cliques(range(6), range(6, 12))
    for ends in zip([*source, 0], [*target, 6], strict=True):
        live.add_edges(ends[:1], ends[1:])
        assert (live.labels(ends) >= 0).all()
        assert live.features(ends).any(axis=1).all()
    assert sorted(map(sorted, live.recluster().communities())) == [[*range(6)], [*range(6, 12)]]
    assert {node for node, _ in live.similar(3, 5)} == {0, 1, 2, 4, 5}


def test_from_a_graph_with_a_lone_node():
    graph = nx.karate_club_graph()
    graph.add_node("alone")
    live = LiveClustering.from_graph(graph, 2)
    result = live.clustering()
    assert weights_of(result.graph) == weights_of(to_graph(graph))
    assert (result.k, result.to_dict()["alone"], live.epoch) == (2, -1, 1)
    assert result.modularity == pytest.approx(nx.community.modularity(graph, result.communities()))


def test_scaling_all_weights_changes_nothing():
    source, target, _ = blocks(400, 4)
    labels = []
    for scale in 2.0**-100, 1, 2.0**100:
        live = LiveClustering()
        for rows in np.array_split(np.arange(len(source)), 20):
            live.add_edges(source[rows], target[rows], scale)
            result = live.recluster()
        labels.append(result.labels.tolist())
    assert labels[0] == labels[1] == labels[2]


def test_held_results_keep_their_figures():
    source, target, _ = blocks(400, 4)
    live, held = LiveClustering(window=1000), []
    for rows in np.array_split(np.arange(len(source)), 20):
        live.add_edges(source[rows], target[rows], time=rows)
        held.append((live.recluster(), live.stats().modularity))
    assert [result.modularity for result, _ in held] == pytest.approx([q for _, q in held])


def test_similar_members_and_export_agree_with_the_features(tmp_path):
    source, target, _ = blocks(400, 4)
    live = LiveClustering.from_graph({"source": source, "target": target})
    live.remove_nodes([399])
    live.export_features(tmp_path / "features.parquet")
    table = pq.read_table(tmp_path / "features.parquet").to_pydict()
    features, nodes = np.array(table["features"], np.float32), np.array(table["node"])
    assert np.array_equal(features, live.features(nodes))
    cosines = features @ live.features([7])[0]
    best = np.argsort(-cosines)[1:6]
    assert dict(live.similar(7, 5)) == pytest.approx(
        dict(zip(nodes[best], cosines[best], strict=True)), abs=1e-5
    )
    assert len(live.similar(7, 1000)) == 398
    assert live.members(2) == nodes[np.array(table["cluster"]) == 2].tolist()
    assert (len(live.members(2, limit=3)), live.members(99)) == (3, [])
    with pytest.raises(InputError, match="no node 399"):
        live.similar(399)


def test_readers_on_other_threads_change_nothing():
    source, target, _ = blocks(400, 4)
    alone, shared = LiveClustering(window=2000), LiveClustering(window=2000)
    feed(alone, source, target, 50, 10)
    with ThreadPoolExecutor() as pool:
        writer = pool.submit(feed, shared, source, target, 50, 10)
        while not writer.done():
            assert shared.graph().edges <= shared.stats().rows
        writer.result()
    assert shared.clustering().to_dict() == alone.clustering().to_dict()


@pytest.mark.parametrize(
    "step", ["membership.Membership.follow", "warm.sketch", "reclusterer.recluster"]
)
def test_an_interrupt_leaves_a_whole_batch_and_valid_labels(step, monkeypatch):
    source, target, _ = blocks(400, 4)
    live, real = LiveClustering(), pkgutil.resolve_name(f"warmcut.streaming.labels.{step}")

    def interrupted(*args, **options):
        signal.raise_signal(signal.SIGINT)
        return real(*args, **options)

    with monkeypatch.context() as patch:
        patch.setattr(f"warmcut.streaming.labels.{step}", interrupted)
        with pytest.raises(KeyboardInterrupt):
            live.add_edges(source, target) or live.recluster()
    assert live.stats().total_weight == len(source)
    assert (live.labels(range(400)) >= 0).all()
    assert sorted(live.recluster().sizes.values()) == [100] * 4
