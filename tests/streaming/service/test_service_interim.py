"""First labels while an epoch or a checkpoint's copy has the graph."""

import threading
from contextlib import contextmanager

import pytest
from brokers import PATIENCE, clique, eventually

from warmcut.streaming.live import LiveClustering
from warmcut.streaming.service import session

LEFT, RIGHT = set("abcde"), {1, 2, 3, 4, 5}


class Stalling(LiveClustering):
    """Stops in the middle of one of its methods, with the graph locked."""

    stalls_in, failure = None, None

    def recluster(self, **options):
        with self._stall("recluster"):
            return super().recluster(**options)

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


@pytest.mark.parametrize("method", ["snapshot"])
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
