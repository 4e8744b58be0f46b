"""Times that are mistakes, memory that runs out, and tables that grow a little at a time."""

import subprocess
import sys
from contextlib import suppress
from datetime import timedelta
from functools import partial
from itertools import count
from linecache import getline

import numpy as np
import pytest
from streams import cliques, weights_of

import warmcut
from warmcut import InputError, LiveClustering

NOW = 1.7e9


@pytest.mark.parametrize(
    ("window", "clock", "time", "message"),
    [
        (timedelta(7), NOW, 1000 * NOW, "not in Unix seconds"),
        ("7d", NOW, 1000 * NOW, "not in Unix seconds"),
        (600, NOW, 1000 * NOW, "advance"),
        (600, NOW, 2 * NOW, "advance"),
        (600, 1000 * NOW, NOW, "another unit"),
        (5, 40, NOW, "advance"),
    ],
)
def test_a_time_that_must_be_a_mistake_is_refused(window, clock, time, message):
    live = LiveClustering(window=window)
    live.add_edges([0], [1], time=clock)
    for each in LiveClustering(window=window), LiveClustering.restore(live.snapshot()):
        before = each.snapshot().state
        with pytest.raises(InputError, match=f"row 1: .*{message}"):
            each.add_edges([2, 3], [3, 4], time=[clock, time])
        np.testing.assert_equal(each.snapshot().state, before)


def test_batches_that_are_checked_in_turn_can_all_be_applied():
    live = LiveClustering(window=600)
    first = live.batch([0], [1], time=NOW)
    with pytest.raises(InputError, match="advance"):
        live.batch([1], [2], time=1000 * NOW)
    for batch in first, live.batch([2], [3], time=NOW + 1):
        live.apply(batch)
    assert live.stats().edges == 2


def test_a_pause_is_no_mistake_and_a_jump_can_be_made_on_purpose():
    live = LiveClustering(window=60)
    live.add_edges([0, 1], [1, 2], time=[NOW, NOW + 400 * 86400])
    live.advance(2 * NOW)
    live.add_edges([5], [6], time=2 * NOW)
    assert (live.graph().nodes, live.stats().late_rows) == ([5, 6], 0)


def test_a_replay_takes_any_gap_but_no_second_unit():
    edges = {"source": [0, 1, 2], "target": [1, 2, 3]}
    assert len(warmcut.replay(edges | {"time": [0, 1, 1e7]}, window=2).history) == 5
    with pytest.raises(InputError, match=r"row 1: .* another unit"):
        warmcut.replay(edges | {"time": [NOW, 1000 * NOW, NOW]}, window=2)


def test_a_hub_is_one_whose_rows_were_ever_too_many():
    time = np.repeat([0, 9], [20, 10])
    for step in 1, 30:
        live = LiveClustering(window=5, max_degree=10)
        for rows in np.arange(30).reshape(-1, step):
            live.add_edges([-1] * step, rows, time=time[rows])
        assert (live.hubs(), live.stats().edges) == ([-1], 0)


def test_polling_arrivals_alone_keeps_memory_flat_and_loses_no_departure():
    live, known = LiveClustering(window=2), set()
    for step in range(60):
        live.add_edges(np.arange(100) + 200 * step, np.arange(100, 200) + 200 * step, time=step)
        new = live.arrivals()
        known = known - set(new.gone) | set(new.nodes)
    assert len(live.snapshot().state["node.form"]) < 3500
    assert known - set(live.changes().gone) == set(live.graph().nodes)


def test_rows_and_tables_stay_right_while_they_grow_and_turn_over():
    rng, live, rows = np.random.default_rng(0), LiveClustering(window=40), []
    for step in range(100):
        ends = rng.integers(100 + 60 * step, size=1000), (rng.random(1000) ** 6 * 3000).astype(int)
        live.add_edges(*ends, time=step, id=np.arange(1000) + 1000 * step)
        rows.append(np.array(ends))
    source, target = np.concatenate(rows[-40:], axis=1)
    expected = warmcut.to_graph({"source": source, "target": target})
    assert weights_of(live.graph()) == weights_of(expected)
    assert sorted(live.edge_ids()) == list(range(60_000, 100_000))
    assert len(live._engine.store.graph.adjacency.neighbours) < 3 * expected.adjacency.entries


@pytest.mark.skipif(sys.platform != "linux", reason="needs a limit on the address space")
def test_a_batch_that_cannot_fit_is_refused_first():
    """A large one, and then the small one with which a growing graph reaches the limit."""
    script = """
import resource, numpy as np, pytest, warmcut
live, ends = warmcut.LiveClustering(), np.arange(2_000_000).reshape(2, -1)
live.add_edges([-1], [-2])
batch, before = live.batch(*ends), live.snapshot().state
used = int(open("/proc/self/statm").read().split()[0]) * resource.getpagesize()
resource.setrlimit(resource.RLIMIT_AS, (used + 300_000_000, -1))
with pytest.raises(warmcut.TooLargeError, match="1,000,000 rows"):
    live.apply(batch)
np.testing.assert_equal(live.snapshot().state, before)
with pytest.raises(warmcut.TooLargeError, match="5,000 rows"):
    for first in range(0, 10**8, 10_000):
        live.add_edges(*np.arange(first, first + 10_000).reshape(2, -1))
assert live.snapshot() and len(live) == first + 2
"""
    subprocess.run([sys.executable, "-c", script], check=True)


def failing_at(place, call):
    """Run `call` until the live graph's code comes to its line number `place`, and raise
    MemoryError there: any line may allocate. Returns whether it came so far."""
    lines = count()

    def trace(frame, event, _):
        # The end of a `with` block counts as its first line, but allocates nothing.
        is_with = getline(frame.f_code.co_filename, frame.f_lineno).lstrip().startswith("with ")
        if event == "line" and not is_with and next(lines) == place:
            raise MemoryError
        return trace

    def enter(frame, *_):
        is_ours = frame.f_globals["__name__"].startswith("warmcut.streaming.")
        # The lock's own lines only pass on a failure.
        return trace if is_ours and not frame.f_code.co_qualname.startswith("_Lock") else None

    sys.settrace(enter)
    try:
        call()
    finally:
        sys.settrace(None)
    return next(lines) > place


def contents(live):
    stats, labels = live.stats(), live.clustering()
    assert stats.modularity == pytest.approx(labels.modularity)
    assert live.sizes() == labels.sizes
    assert (labels.labels >= 0).tolist() == (labels.graph.adjacency.degree > 0).tolist()
    counts = vars(stats) | dict.fromkeys(["k", "modularity", "drift"])
    counts["total_weight"] = round(stats.total_weight, 9)
    return weights_of(labels.graph), set(labels.nodes), set(live.edge_ids()), live.hubs(), counts


def test_a_batch_applies_wholly_or_not_at_all_wherever_memory_runs_out():
    first = LiveClustering(max_degree=5, pinned={"pin": 9})
    first.add_edges(*cliques("abcd", "efgh", "ij", "ae"))
    first.recluster()
    rows = [("a", "b", 0.1, 5, None, None), ("pin", (1, 2), 1, 5, "x", None)]
    rows += [("e", node, 1, 5, None, None) for node in "yz"]  # which make a hub
    rows += [("c", None, None, 5, None, "delete_node")]
    batch, saved = first.batch(*map(list, zip(*rows, strict=True))), first.snapshot()
    before = contents(first)
    first.apply(batch)
    after, settled = contents(first), first.labels([*"abdfgh", "pin"])

    for place in count():
        live = LiveClustering.restore(saved)
        held = live.clustering()
        try:
            if not failing_at(place, partial(live.apply, batch)):
                break
            with suppress(MemoryError):  # and again, while the next call ends the batch
                failing_at(place // 2, live.hubs)
        except MemoryError:
            assert contents(live) == before
            live.apply(batch)
        assert contents(live) == after
        assert (live.labels([*"abdfgh", "pin"]) == settled).all()
        assert weights_of(held.graph) == before[0]
    assert place > 500


def test_memory_may_run_out_while_a_batch_drops_empty_clusters():
    class Failing(np.ndarray):
        """Fails once, when it is copied by cluster number."""

        def __getitem__(self, index):
            if isinstance(index, np.ndarray) and not failed:
                failed.append(True)
                raise MemoryError
            return np.asarray(self)[index]

    live, failed = LiveClustering(), []
    live.add_edges(*cliques("abc"))
    live.recluster()
    live.add_edges(range(200), range(200, 400))
    live.add_edges(*cliques("xyz"))
    live.remove_nodes(range(200))
    before, members = live.labels([*"abcxyz"]).tolist(), live._engine.members
    members.parent = members.parent.view(Failing)
    live.add_edges(["new"], ["x"])
    assert failed
    assert live.labels([*"abcxyz", "new"]).tolist() == [*before, before[-1]]
    assert contents(live)


def test_an_epoch_that_failed_halfway_answers_nothing_and_saves_nothing(monkeypatch, tmp_path):
    def fail(*_):
        raise MemoryError

    live = LiveClustering()
    live.add_edges(*cliques("abc"))
    monkeypatch.setattr("warmcut.streaming.labels.membership.Membership.relabel", fail)
    with pytest.raises(MemoryError):
        live.recluster()
    for call in live.recluster, live.graph, lambda: live.save(tmp_path / "state"):
        with pytest.raises(RuntimeError, match="load its last save"):
            call()
