"""Crashes at each point of the commit order, lost state, second instances and outages."""

import errno
import shutil
import threading
import time

import pytest
from brokers import Stream, clique, eventually, groups
from kafka import KafkaConsumer, KafkaProducer, TopicPartition
from proxies import END_TRANSACTION, Proxy

from warmcut.core.base.errors import with_flags
from warmcut.demo.local_broker import LocalBroker
from warmcut.streaming.live import LiveClustering
from warmcut.streaming.service.checkpoints import Checkpoints
from warmcut.streaming.service.errors import ServiceError
from warmcut.streaming.service.kafka.compat import BatchProducer
from warmcut.streaming.service.kafka.publisher import Publisher
from warmcut.streaming.service.records.layout import Layout
from warmcut.streaming.service.settings import Topics
from warmcut.streaming.snapshot import Snapshot

A, B, C = range(5), range(10, 15), range(20, 25)
STEPS = ["write_labels", "write_rejections", "write_events", "write_progress", "commit"]


class Crash(Exception):
    """Nothing in the service catches this, so nothing is tidied up or saved."""


class OnlyFirstAndLast(Checkpoints):
    def save_if_due(self, state, run):
        pass


def crashing_after(step):
    """A publisher that crashes after `step` of the first transaction with a rejection in it."""

    class Crashing(Publisher):
        is_armed = False

        def publish(self, update, progress):
            self.is_armed = bool(update.rejections)
            super().publish(update, progress)

    def crash(self, *args):
        getattr(Publisher, step)(self, *args)
        if self.is_armed:
            raise Crash

    setattr(Crashing, step, crash)
    return Crashing


def first_epoch(stream):
    """Publish the cliques A and B and stop. Then send C, between two bad records."""
    stream.create().send([b"bad", clique(A), clique(B)])
    service = stream.serve()
    labels = stream.labels(stream.epoch(epoch=1, total_weight=20))
    service.stop()
    stream.send([b"bad", clique(C), b"bad"])
    return labels


def assert_counted_once(stream, before):
    """After one more edge, all has counted once and the first epoch's labels stand."""
    stream.send([{"source": 0, "target": 1, "weight": 0.5}])
    epoch = stream.epoch(edge_offsets={"0": 7})
    assert epoch["total_weight"] == 30.5
    assert stream.rejected() == [(0, 0), (0, 3), (0, 5)]
    assert [e["epoch"] for e in stream.epochs()] == list(range(1, epoch["epoch"] + 1))
    labels = stream.labels(epoch)
    assert groups(labels) == [set(A), set(B), set(C)]
    assert before.items() <= labels.items()
    assert len(stream.records(stream.topics.labels)) == 15


@pytest.mark.parametrize("step", STEPS)
def test_a_crash_after_each_step_of_a_transaction(stream, step):
    before = first_epoch(stream)
    crashed = stream.serve(
        publisher=crashing_after(step), checkpoints=OnlyFirstAndLast, interval=3600
    )
    assert isinstance(crashed.failure(), Crash)
    assert len(stream.epochs()) == (2 if step == "commit" else 1)
    assert len(stream.labels()) == (15 if step == "commit" else 10)
    stream.serve().ready()
    assert_counted_once(stream, before)


def test_a_crash_after_a_checkpoint_and_before_its_transaction(stream):
    class NeverCommits(Publisher):
        def publish(self, update, progress):
            if not update.rejections:
                super().publish(update, progress)

    class CrashAfterSaving(Checkpoints):
        def save_if_due(self, state, run):
            if state.live.epoch == 2:
                self.save(state)
                raise Crash

    before = first_epoch(stream)
    crashed = stream.serve(publisher=NeverCommits, checkpoints=CrashAfterSaving, interval=3600)
    assert isinstance(crashed.failure(), Crash)
    assert stream.rejected() == [(0, 0)]
    stream.serve().ready()
    assert_counted_once(stream, before)


def test_a_crash_before_the_first_checkpoint(stream):
    class CrashOnSaving(Checkpoints):
        def save(self, state):
            raise Crash

    before = first_epoch(stream)
    shutil.rmtree(stream.folder / "state")
    assert isinstance(stream.serve(checkpoints=CrashOnSaving).failure(), Crash)
    stream.serve().ready()
    assert_counted_once(stream, before)


def test_a_full_disk_halfway_through_a_checkpoint(stream, monkeypatch):
    def full(_):
        raise OSError(errno.ENOSPC, "No space left on device")

    before = first_epoch(stream)
    state = stream.folder / "state"
    intact = (state / "checkpoint").read_bytes()
    with monkeypatch.context() as patch:
        patch.setattr("os.fsync", full)
        assert "No space left" in str(stream.serve().failure())
    assert (state / "checkpoint").read_bytes() == intact
    (state / ".checkpoint.1234.tmp").write_bytes(intact[:100])  # as kill -9 would leave it
    stream.serve().ready()
    assert_counted_once(stream, before)
    assert not (state / ".checkpoint.1234.tmp").exists()


def test_a_restart_with_no_new_edges_changes_no_label(stream):
    stream.create().send(clique(A) + clique(B))
    for number in 1, 2:
        service = stream.serve()
        stream.epoch(epoch=number, total_weight=20)
        service.stop()
    assert len(stream.records(stream.topics.labels)) == 10


def test_lost_state_keeps_the_ids_and_corrects_stale_labels(stream):
    before = first_epoch(stream)
    shutil.rmtree(stream.folder / "state")
    wrong = {"0": before["10"] | {"node": 0}, "ghost": {"node": "ghost", "cluster": 40, "epoch": 1}}
    for key, label in wrong.items():
        stream.send([label], topic=stream.topics.labels, key=key.encode())
    stream.serve()
    labels = stream.labels(stream.epoch(epoch=2, total_weight=30))
    assert groups(labels) == [set(A), set(B), set(C)]
    assert all(labels[key]["cluster"] == label["cluster"] for key, label in before.items())
    assert labels["20"]["cluster"] > 40
    assert stream.rejected() == [(0, 0), (0, 3), (0, 5)]


@pytest.mark.parametrize(
    ("layout", "message"),
    [
        (Layout(fields={"source": "sorce"}), "Expected the fields 'sorce' and 'target'"),
        (Layout(where={"kind": ["lkie"]}), "0 of the 10 clustered nodes, and 0 edges, against 20"),
        (Layout(fields={"target": "source"}), "--replace-labels"),
    ],
)
@pytest.mark.parametrize("start_from", [None, "earliest"])
def test_a_second_instance_with_a_typo_changes_nothing(stream, layout, message, start_from):
    stream.create().send(clique(A) + clique(B))
    stream.serve()
    before = stream.labels(stream.epoch(total_weight=20))
    second = stream.serve(state=stream.folder / "other", layout=layout, start_from=start_from)
    assert message in with_flags(second.failure())
    assert not (stream.folder / "other/checkpoint").exists()
    stream.send([{"source": 0, "target": 1}])
    assert stream.labels(stream.epoch(total_weight=21)) == before


@pytest.mark.parametrize(
    ("fields", "message"),
    [({"weight": "wieght"}, "the field 'wieght'"), ({"weight": ""}, "weigh 10, against 50")],
)
def test_a_second_instance_with_other_weights_changes_nothing(stream, fields, message):
    stream.create().send(clique(A, weight=5))
    stream.serve()
    stream.epoch(total_weight=50)
    second = stream.serve(state=stream.folder / "other", layout=Layout(fields=fields))
    assert message in str(second.failure())
    stream.send([{"source": 0, "target": 1}])
    stream.epoch(total_weight=51)


def test_a_field_that_no_record_has_stops_every_start_until_it_is_called_optional(stream):
    live, layout = LiveClustering(text_ids=True), Layout(fields={"op": "action"})
    live.add_edges([0], [1])  # as from an export, so that the first checkpoint holds rows
    service = stream.create().serve(live, layout=layout).ready()
    stream.send([clique(B, acton="delete")])
    assert "(one has 'source', 'target', 'acton')" in str(service.failure())
    assert "--optional-field op" in with_flags(stream.serve(layout=layout).failure())
    service = stream.serve(layout=layout, optional_fields=["op"])
    stream.epoch(edges=11)
    service.stop()
    stream.serve(layout=layout).ready()
    stream.send([clique(C)])
    stream.epoch(edges=21)


def test_a_checkpoint_from_before_keys_named_edges_honours_deletes(stream):
    layout, row = Layout("debezium"), {"id": 7, "source": 1, "target": 2}
    stream.create().send([{"op": "c", "after": row | {"id": n, "target": n}} for n in (7, 8)])
    service = stream.serve(layout=layout)
    stream.epoch(edges=2)
    service.stop()
    snapshot = Snapshot.read(path := stream.folder / "state/checkpoint")
    metadata = dict(snapshot.metadata)
    kept = "offsets", "topic_id", "whole_topic"
    metadata["position"] = {name: metadata["position"][name] for name in kept}
    LiveClustering.restore(snapshot).snapshot(metadata).write(path)
    stream.send([{"op": "d", "before": row}], key=b'{"tenant": 1, "id": 7}')
    stream.serve(layout=layout)
    assert stream.labels(stream.epoch(edges=1)).keys() == {"1", "8"}


def test_a_much_smaller_graph_replaces_the_labels_when_asked(stream):
    first_epoch(stream)
    layout = Layout(where={"source": ["0"]})
    stream.serve(state=stream.folder / "other", layout=layout, replace_labels=True)
    assert stream.labels(stream.epoch(edges=4)).keys() == set("01234")


def test_a_deleted_labels_topic_is_filled_again_with_the_same_ids(stream):
    before = first_epoch(stream)
    stream.delete(stream.topics.labels, stream.topics.progress)
    stream.serve()
    assert before.items() <= stream.labels(stream.epoch(epoch=2, total_weight=30)).items()


def test_a_poll_that_never_returns_leads_to_a_new_connection(stream, monkeypatch):
    stream.create().send(clique(A))
    stream.serve().ready()
    stream.epoch(total_weight=10)
    poll, stuck, released = KafkaConsumer.poll, threading.Event(), threading.Event()

    def stuck_once(consumer, *arguments, **options):
        if threading.current_thread() is threading.main_thread() or stuck.is_set():
            return poll(consumer, *arguments, **options)
        stuck.set()
        released.wait()
        return {}

    monkeypatch.setattr("warmcut.streaming.service.kafka.broker.PATIENCE", 5.0)
    monkeypatch.setattr(KafkaConsumer, "poll", stuck_once)
    stuck.wait()
    stream.send(clique(B))
    assert len(stream.labels(stream.epoch(total_weight=20))) == 10
    released.set()


def test_a_client_that_stops_fetching_leads_to_a_new_connection(stream, monkeypatch):
    stream.create().send(clique(A))
    stream.serve()
    stream.epoch(total_weight=10)
    poll, stalled = KafkaConsumer.poll, []

    def stalling(consumer, *arguments, **options):
        if not stalled and threading.current_thread() is not threading.main_thread():
            stalled.append(consumer)
        if consumer not in stalled:
            return poll(consumer, *arguments, **options)
        time.sleep(0.05)
        return {}

    monkeypatch.setattr("warmcut.streaming.service.kafka.source.PATIENCE", 0.3)
    monkeypatch.setattr(KafkaConsumer, "poll", stalling)
    eventually(lambda: stalled)
    stream.send(clique(B))
    assert len(stream.labels(stream.epoch(total_weight=20))) == 10


def test_a_second_instance_is_refused_the_folder_and_fences_the_first(stream):
    stream.create().send(clique(A))
    first = stream.serve()
    stream.epoch(total_weight=10)
    assert "another instance" in str(stream.serve().failure())
    stream.serve(state=stream.folder / "other").ready()
    stream.send([b"bad", clique(B)])
    assert "fenced" in str(first.failure())
    assert groups(stream.labels(stream.epoch(total_weight=20))) == [set(A), set(B)]
    assert stream.rejected() == [(0, 10)]


def test_state_and_labels_of_other_settings_are_refused_by_name(stream):
    first_epoch(stream)
    other = Topics(stream.topics.edges + "-2", stream.topics.labels)
    stream.create(other.edges)
    refused = {
        "edges-topic": {"topics": other},
        "repeats 'sum', not 'last'": {"live": LiveClustering(repeats="last", text_ids=True)},
        "window None, not 5.0": {"live": LiveClustering(window=5, text_ids=True)},
        "format": {"layout": Layout("neo4j")},
        repr(stream.topics.edges): {"topics": other, "state": stream.folder / "other"},
    }
    for name, changes in refused.items():
        assert name in str(stream.serve(**changes).failure())


def test_a_labels_topic_with_other_records_is_left_alone(stream):
    stream.create().create(stream.topics.labels)
    stream.send([{"order": 1}], topic=stream.topics.labels, key=b"1")
    assert "no label" in str(stream.serve().failure())
    assert len(stream.records(stream.topics.labels)) == 1
    assert stream.setting(stream.topics.labels, "cleanup.policy") == "delete"


def test_records_lost_to_retention_stop_the_service_unless_it_is_told(stream):
    first_epoch(stream)
    stream.admin.delete_records({TopicPartition(stream.topics.edges, 0): 4})
    assert "offsets 3 to 3 of partition 0" in str(stream.serve().failure())
    assert "--start-from" in with_flags(stream.serve(state=stream.folder / "new").failure())
    service = stream.serve(allow_gap=True)
    stream.epoch(total_weight=30)
    service.stop()
    stream.serve(state=stream.folder / "new", start_from="earliest")
    assert groups(stream.labels(stream.epoch(total_weight=10))) == [set(C)]
    assert stream.rejected() == [(0, 0), (0, 5)]


def test_a_recreated_topic_stops_the_service(stream):
    stream.create().send(clique(A))
    service = stream.serve()
    stream.epoch(total_weight=10)
    stream.admin.delete_topics([stream.topics.edges])
    # The local broker may have made it again for the service's fetch.
    stream.admin.create_topics([stream.topics.edges], raise_errors=False, wait_for_metadata=True)
    assert isinstance(service.failure(), ServiceError)
    stream.connect()
    stream.send([b"bad", clique(B)])
    for state in "state", "new":
        assert "recreated" in str(stream.serve(state=stream.folder / state).failure())
    stream.serve(state=stream.folder / "new", start_from="earliest")
    assert groups(stream.labels(stream.epoch(edge_offsets={"0": 2}))) == [set(B)]
    assert stream.rejected() == [(0, 0)]


@pytest.mark.parametrize(("where", "nodes"), [("latest", 5), ({0: 1}, 10), ("a time", 10)])
def test_start_from_applies_to_a_new_state_only(stream, where, nodes):
    now = time.time()
    stream.create().send([clique(A)], timestamp_ms=int(now - 60) * 1000)
    stream.send([clique(B)])
    where = now - 30 if where == "a time" else where
    stream.serve(start_from=where).ready().stop()
    stream.send([clique(C)])
    service = stream.serve(start_from=where)
    assert stream.epoch(edge_offsets={"0": 3})["nodes"] == nodes
    service.stop()
    failure = stream.serve(state=stream.folder / "new").failure()
    assert "began with --start-from" in with_flags(failure)


def test_a_commit_whose_answer_is_lost_counts_once(stream):
    before = first_epoch(stream)

    class LosesTheAnswer(Publisher):
        def publish(self, update, progress):
            proxy.drop_answer_to = END_TRANSACTION if update.rejections else None
            super().publish(update, progress)

    with Proxy(stream.address) as proxy:
        service = stream.serve(address=proxy.address, publisher=LosesTheAnswer)
        stream.epoch(total_weight=30)
        proxy.cut()
        assert_counted_once(stream, before)
        service.stop()


def test_a_short_cut_before_a_commit_needs_no_new_session(stream):
    before, cuts = first_epoch(stream), [0.2, 0.2]

    class CutsForAMoment(Publisher):
        def commit(self):
            if cuts:
                proxy.is_down = True
                threading.Timer(cuts.pop(), setattr, [proxy, "is_down", False]).start()
            super().commit()

    with Proxy(stream.address) as proxy:
        service = stream.serve(address=proxy.address, publisher=CutsForAMoment)
        stream.epoch(total_weight=30)
        assert_counted_once(stream, before)
        service.stop()
    assert service.service.monitor.counts["reconnects"] == 0


def test_an_outage_longer_than_the_patience_of_a_call(stream, monkeypatch):
    before = first_epoch(stream)

    class CutsOnce(Publisher):
        def write_events(self, update):
            if update.rejections and not service.service.monitor.counts["reconnects"]:
                proxy.is_down = True
                monkeypatch.setattr("warmcut.streaming.service.kafka.broker.PATIENCE", 0.3)
            super().write_events(update)

    with Proxy(stream.address) as proxy:
        service = stream.serve(address=proxy.address, publisher=CutsOnce)
        eventually(lambda: service.service and service.service.monitor.counts["reconnects"])
        assert not service.service.monitor.is_ready
        monkeypatch.undo()
        proxy.is_down = False
        stream.epoch(total_weight=30)
        assert_counted_once(stream, before)
        service.stop()


def test_transactions_that_never_begin_end_the_service_with_a_hint(stream, monkeypatch):
    def find_no_coordinator(producer):
        proxy.is_down = True
        monkeypatch.setattr("warmcut.streaming.service.kafka.broker.PATIENCE", 0.3)
        KafkaProducer.init_transactions(producer)

    monkeypatch.setattr(BatchProducer, "init_transactions", find_no_coordinator)
    with Proxy(stream.create().address) as proxy:
        failure = stream.serve(address=proxy.address).failure()
    assert "transaction.state.log.replication.factor" in str(failure)


def test_a_broker_restart_is_ridden_out(tmp_path):
    with LocalBroker(tmp_path / "broker") as broker:
        stream = Stream(broker.address, tmp_path)
        before = first_epoch(stream)
        stream.serve()
        stream.epoch(total_weight=30)
        broker.stop()
        broker.start()
        stream.connect()
        assert_counted_once(stream, before)
        stream.close()
