"""First labels while an epoch or a checkpoint's copy has the graph."""

import threading
from contextlib import contextmanager
from itertools import combinations

import pytest
from brokers import PATIENCE, clique, eventually, groups

from warmcut.streaming.amending import amend_epoch
from warmcut.streaming.live import LiveClustering
from warmcut.streaming.service import session

LEFT, RIGHT = set("abcde"), {1, 2, 3, 4, 5}


class Stalling(LiveClustering):
    """Stops in the middle of one of its methods, with the graph locked."""

    stalls_in, failure = None, None

    def recluster(self):
        with self._stall("recluster"):
            return super().recluster()

    def snapshot(self, **options):
        with self._stall("snapshot"):
            return super().snapshot(**options)

    @contextmanager
    def _stall(self, method):
        with self._engine.lock:
            yield
            if method == self.stalls_in:
                self.stalls_in = None
                self.has_stalled.set()
                assert self.may_go_on.wait(PATIENCE)
                if self.failure:
                    raise self.failure

    @contextmanager
    def stalled(self, stream, method):
        self.has_stalled, self.may_go_on = threading.Event(), threading.Event()
        self.stalls_in = method
        try:
            stream.send([{"source": "a", "target": "b", "time": 100}])
            assert self.has_stalled.wait(PATIENCE)
            yield
        finally:
            self.may_go_on.set()


@pytest.fixture(autouse=True)
def every_graph_is_large(monkeypatch):
    monkeypatch.setattr(session, "_LARGE_EDGES", 0)


def started(stream, **settings):
    stream.create().send(clique(LEFT, time=100) + clique(RIGHT, time=100))
    running = stream.serve(live := Stalling(text_ids=True, **settings))
    return running, live, stream.labels(stream.caught_up())


def require_whole_epochs(stream):
    epochs = stream.epochs()
    assert [epoch["epoch"] for epoch in epochs] == list(range(1, len(epochs) + 1))
    for epoch in epochs:
        labels = stream.labels(epoch)
        assert len(labels) == epoch["nodes"]
        assert not any(label.get("provisional") for label in labels.values())


@pytest.mark.parametrize("method", ["recluster", "snapshot"])
@pytest.mark.parametrize("hierarchical", [False, True])
def test_a_new_node_does_not_wait(stream, method, hierarchical):
    _, live, before = started(stream, hierarchical=hierarchical)
    with live.stalled(stream, method):
        stream.send([b"no edge", {"source": "1", "target": "new"}])
        first = eventually(lambda: stream.labels().get("new"))
        assert first | {"epoch": 0} == before["1"] | {
            "node": "new",
            "epoch": 0,
            "provisional": True,
        }
        stream.send([{"source": "newer", "target": "new"}])
        assert eventually(lambda: stream.labels().get("newer"))["cluster"] == first["cluster"]
    epoch = stream.caught_up()
    assert (epoch["edges"], epoch["total_weight"]) == (22, 23)
    assert stream.rejected() == [(0, 21)]
    said = [label for label in stream.messages(stream.topics.labels) if label["node"] == "new"]
    assert [label.get("provisional") for label in said] == [True, None]
    require_whole_epochs(stream)


def test_only_nodes_that_come_keep_a_label(stream):
    _, live, _ = started(stream, ignore_nodes=["nobody"], window=50)
    with live.stalled(stream, "recluster"):
        edges = [("nobody", 100), ("late", 10), ("brief", 100)]
        stream.send({"source": node, "target": "a", "time": time} for node, time in edges)
        eventually(lambda: "brief" in stream.labels())
        assert not stream.labels().keys() & {"nobody", "late"}
        stream.send([{"source": "brief", "target": "a", "time": 100, "op": "delete"}])
        stream.send([{"source": "last", "target": "a", "time": 100}])
        eventually(lambda: "last" in stream.labels())
    assert "brief" not in stream.labels(stream.caught_up())
    require_whole_epochs(stream)


def test_a_crash_loses_no_record_that_was_held(stream):
    running, live, before = started(stream)
    live.failure = RuntimeError("crash")
    with live.stalled(stream, "recluster"):
        stream.send([b"no edge", {"source": "brief", "target": 1}, {"source": "new", "target": 1}])
        eventually(lambda: "new" in stream.labels())
        stream.send([{"source": "brief", "target": 1, "op": "delete"}])
    assert running.failure() is live.failure
    stream.serve()
    epoch = stream.caught_up()
    assert epoch["total_weight"] == 22
    assert groups(stream.labels(epoch)) == [RIGHT | {"new"}, LEFT]
    assert stream.labels()["new"]["cluster"] == before["1"]["cluster"]
    assert stream.rejected() == [(0, 21)]
    require_whole_epochs(stream)


def test_an_amended_epoch_keeps_its_number_and_tells_all():
    live = LiveClustering()
    for nodes in "abcde", "fghij":
        live.add_edges(*zip(*combinations(nodes, 2), strict=True))
        live.recluster()
    live.add_edges(*zip(*combinations("vwxyz", 2), "fk", strict=True))
    amend_epoch(live)
    assert live.epoch == 2
    events = [(event["type"], event["epoch"], event["cluster"]) for event in live.events]
    assert events == [("birth", 2, 1), ("birth", 2, 2)]
    table = live.changed_clusters().select(["cluster", "size", "joined", "weight_change"])
    assert [list(row.values()) for row in table.to_pylist()] == [[1, 6, 6, 11], [2, 5, 5, 10]]
