"""Saving, loading, and taking up labels that were published before a restart."""

import os
import pickle
import subprocess
import sys
from datetime import date
from decimal import Decimal
from uuid import UUID

import numpy as np
import pytest
import streams
from streams import cliques, feed
from synthetic import blocks

from warmcut import InputError, LiveClustering
from warmcut.streaming.snapshot import VERSION, Snapshot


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


def test_any_damage_is_noticed(saved):
    whole = saved.read_bytes()
    for at in [*range(32), *range(32, len(whole), 97), len(whole) - 1]:
        for damaged in whole[:at], whole[:at] + bytes([whole[at] ^ 1]) + whole[at + 1 :]:
            saved.write_bytes(damaged)
            with pytest.raises(InputError, match="damaged"):
                LiveClustering.load(saved)


def test_a_newer_version_is_refused(saved, monkeypatch):
    live = LiveClustering.load(saved)
    with monkeypatch.context() as patch:
        patch.setattr("warmcut.streaming.snapshot.VERSION", VERSION + 1)
        live.save(saved)
    with pytest.raises(InputError, match="newer"):
        LiveClustering.load(saved)


def test_a_snapshot_is_a_copy_with_the_callers_own_data(saved):
    live, offsets, grid = LiveClustering.load(saved), {"edges": [5]}, np.arange(6).reshape(2, 3).T
    snapshot = live.snapshot(offsets, {"grid": grid, "none": np.empty((0, 2))})
    live.remove_nodes(["a"])
    offsets["edges"][0] = 6
    snapshot.write(saved)
    read = Snapshot.read(saved)
    assert read.metadata == {"edges": [5]}
    np.testing.assert_equal(read.arrays, {"grid": grid, "none": np.empty((0, 2))})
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
