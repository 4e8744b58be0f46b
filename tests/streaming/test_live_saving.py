"""Saving, loading, and taking up labels that were published before a restart."""

import json
import os
import pickle
import subprocess
import sys
from contextlib import suppress
from datetime import date
from decimal import Decimal
from uuid import UUID

import numpy as np
import pytest
import streams
from stored import FOLDER
from streams import cliques, feed
from synthetic import blocks

from warmcut import InputError, LiveClustering
from warmcut.streaming.snapshot import Snapshot
from warmcut.streaming.state import FIELDS, VERSION, Field


@pytest.fixture
def saved(tmp_path):
    live = LiveClustering()
    live.add_edges(*cliques("abc", "xyz"))
    live.save(tmp_path / "state")
    return tmp_path / "state"


def test_a_loaded_graph_continues_exactly(tmp_path):
    source, target, _ = blocks(20_000, 10, mixing=0.5)
    source[::50] = 0  # a hub, whose index is not saved
    live, cut = LiveClustering(10), len(source) * 9 // 10
    feed(live, source[:cut], target[:cut], 10, 8)
    live.save(tmp_path / "state")
    loaded = LiveClustering.load(tmp_path / "state")
    for each in live, loaded:
        feed(each, source[cut:], target[cut:], 4, 2)
    np.testing.assert_equal(loaded.snapshot().state, live.snapshot().state)


def test_rows_of_one_time_expire_in_the_same_order_after_loading():
    source, target, _ = blocks(400, 4, mixing=0.3)
    rng, twins = np.random.default_rng(0), [LiveClustering(window=3), LiveClustering(window=3)]
    for now in range(12):
        rows = rng.integers(0, len(source), 900)
        ids = [f"e{edge}" if edge % 2 else None for edge in rng.integers(0, 3000, 900)]
        columns = source[rows], target[rows], rng.random(900), now - rng.integers(0, 3, 900), ids
        twins[0] = LiveClustering.restore(twins[0].snapshot())
        for live in twins:
            live.add_edges(*columns)
            live.recluster()
    # The pairs of the edge log have no order.
    states = [live.snapshot().state.items() for live in twins]
    np.testing.assert_equal(
        *({k: np.sort(v) if k.startswith(("pair.", "row.")) else v for k, v in s} for s in states)
    )


def test_another_process_with_one_thread_saves_the_same_bytes(tmp_path):
    script = """
import sys
from synthetic import blocks
from streams import feed
from warmcut import LiveClustering
source, target, _ = blocks(20_000, 10, mixing=0.5)
live = LiveClustering()
live.add_edges(["a", (1, 2)], [frozenset([3]), "b"])
feed(live, source, target, 4, 2)
live.save(sys.argv[1])
"""
    for threads in "12":
        settings = {"NUMBA_NUM_THREADS": threads, "PYTHONHASHSEED": threads}
        command = [sys.executable, "-c", script, tmp_path / threads]
        subprocess.run(
            command, cwd=os.path.dirname(streams.__file__), env=os.environ | settings, check=True
        )
    assert (tmp_path / "1").read_bytes() == (tmp_path / "2").read_bytes()


def test_ids_of_many_kinds_are_saved(tmp_path):
    nodes = [
        b"\xff",
        0.1,
        (1, (None, 2**80)),
        frozenset("ab"),
        date(2020, 1, 2),
        Decimal("1.5"),
        UUID(int=5),
    ]
    live = LiveClustering(ignore_nodes=[("user", 1)])
    live.add_edges(nodes[:-1], nodes[1:])
    live.save(tmp_path / "state")
    loaded = LiveClustering.load(tmp_path / "state")
    assert (loaded.clustering().nodes, loaded.settings) == (nodes, live.settings)
    assert pickle.loads(pickle.dumps(live)).clustering().nodes == nodes


def test_an_id_that_cannot_be_saved_leaves_the_old_file(saved):
    before, live = saved.read_bytes(), LiveClustering.load(saved)
    live.add_edges([object()], ["a"])
    with pytest.raises(InputError, match="cannot be saved"):
        live.save(saved)
    assert (saved.read_bytes(), os.listdir(saved.parent)) == (before, ["state"])


def test_damage_is_noticed_unless_it_changes_nothing(saved):
    """An archive has bytes that no reader uses, such as the dates of its members."""
    whole, state = saved.read_bytes(), Snapshot.read(saved).state
    for at in [*range(32), *range(32, len(whole), 53), len(whole) - 1]:
        saved.write_bytes(whole[:at])
        with pytest.raises(InputError, match="damaged"):
            LiveClustering.load(saved)
        saved.write_bytes(whole[:at] + bytes([whole[at] ^ 1]) + whole[at + 1 :])
        with suppress(InputError):
            np.testing.assert_equal(Snapshot.read(saved).state, state)


def test_an_array_that_damage_has_shortened_is_noticed(saved):
    LiveClustering().snapshot(arrays={"long": np.arange(90_000)}).write(saved)
    saved.write_bytes(saved.read_bytes().replace(b"(90000,)", b"(80000,)"))
    with pytest.raises(InputError, match="damaged"):
        Snapshot.read(saved)


def test_any_damage_to_format_1_is_noticed(saved):
    whole = (FOLDER / "before_first_epoch.warmcut").read_bytes()
    for at in [*range(32), *range(32, len(whole), 97), len(whole) - 1]:
        for damaged in whole[:at], whole[:at] + bytes([whole[at] ^ 1]) + whole[at + 1 :]:
            saved.write_bytes(damaged)
            with pytest.raises(InputError, match="damaged"):
                LiveClustering.load(saved)


def test_numpy_alone_reads_the_graph(saved):
    with np.load(saved) as archive:
        assert json.loads(archive["header"].tobytes())["version"] == 2
        assert archive["state/nodes.text"].tobytes() == b"abxycz"
        assert archive["state/node.neighbour_count"].tolist() == [2] * 6
        assert archive["state/entry.weight"].tolist() == [1] * 12


def test_only_an_optional_field_may_be_missing(saved, monkeypatch):
    monkeypatch.setitem(
        FIELDS, "node.later", Field("engine.features.unsettled", "?", optional=True)
    )
    monkeypatch.delitem(FIELDS, "node.unsettled")
    assert LiveClustering.load(saved).snapshot().state["node.later"].tolist() == [False] * 6
    monkeypatch.setitem(FIELDS, "later", Field("engine.epoch"))
    with pytest.raises(InputError, match="lacks its field 'later'"):
        LiveClustering.load(saved)


def test_a_setting_of_a_later_version_is_refused(saved):
    snapshot = Snapshot.read(saved)
    snapshot.state["settings"]["later"] = True
    with pytest.raises(InputError, match="'later' needs a newer"):
        LiveClustering.restore(snapshot)


def test_a_newer_version_is_refused(saved, monkeypatch):
    live = LiveClustering.load(saved)
    with monkeypatch.context() as patch:
        patch.setattr("warmcut.streaming.snapshot.VERSION", VERSION + 1)
        live.save(saved)
    with pytest.raises(InputError, match="newer"):
        LiveClustering.load(saved)


def test_a_snapshot_is_a_copy_with_the_callers_own_data(saved):
    live, offsets, grid = LiveClustering.load(saved), {"edges": [5]}, np.arange(6).reshape(2, 3).T
    snapshot = live.snapshot(
        offsets, {"grid": grid, "day": np.array(["2020"], "M8[D]"), "../\0": np.empty((0, 2))}
    )
    live.remove_nodes(["a"])
    offsets["edges"][0] = 6
    snapshot.write(saved)
    read = Snapshot.read(saved)
    assert read.metadata == {"edges": [5]}
    np.testing.assert_equal(
        read.arrays, {"grid": grid, "day": np.array(["2020"], "M8[D]"), "../\0": np.empty((0, 2))}
    )
    assert "a" in LiveClustering.restore(read)


def test_subscribers_get_only_what_differs():
    live = LiveClustering()
    live.add_edges(*cliques("abcd", "wxyz"))
    live.recluster()
    assert len(live.changes()) == 8
    live.add_edges(["new"], ["a"])
    live.remove_nodes(["z"])
    arrivals = live.arrivals()
    assert (arrivals.nodes, arrivals.clusters, arrivals.gone) == (["new"], live.labels(["a"]), [])
    live.recluster()
    changes = live.changes()
    assert (changes.nodes, changes.confirmed.tolist(), changes.gone) == (["new"], [True], ["z"])
    assert len(live.arrivals()) == len(live.changes()) == 0


def test_adopted_labels_keep_their_ids_and_are_corrected():
    live = LiveClustering(text_ids=True)
    live.add_edges(*cliques(range(5), range(5, 10), range(10, 15)))
    published = {str(node): 40 + node // 5 for node in range(9)} | {"0": 41, "left": 7}
    live.adopt(list(published), list(published.values()), epoch=9, next_cluster=50)
    assert live.labels([0, 1, 9]).tolist() == [41, 40, 41]
    result, changes = live.recluster(), live.changes()
    assert (result.sizes, live.epoch) == ({40: 5, 41: 5, 50: 5}, 10)
    assert (sorted(changes.nodes), changes.gone) == ([0, *range(9, 15)], ["left"])


def test_adopted_labels_that_are_settled_stay():
    live = LiveClustering()
    live.add_edges(*cliques(range(4), range(4, 8)))
    live.adopt(range(8), [3] * 5 + [8] * 3, epoch=2, next_cluster=9, settled=True)
    assert not live.stale
    assert (live.recluster().events, len(live.changes())) == ([], 0)
