"""What only a real broker does: compaction, topic ids, added partitions, SCRAM and limits."""

import json
import math
import shutil
import socket
import threading
from contextlib import closing
from functools import partial

import pytest
from brokers import Stream, clique, eventually, groups
from kafka import KafkaProducer, TopicPartition
from kafka.consumer.fetcher import Fetcher
from kafka.errors import PolicyViolationError
from proxies import Proxy
from servers import Kafka

from warmcut.core.base.errors import with_flags
from warmcut.streaming.service.kafka import reader
from warmcut.streaming.service.kafka.broker import Broker
from warmcut.streaming.service.kafka.compat import Admin
from warmcut.streaming.service.kafka.published import read_progress
from warmcut.streaming.service.records.layout import Layout
from warmcut.streaming.service.settings import BrokerSettings

A, B, C = range(10), range(10, 20), range(20, 30)
COMPACT = {"cleanup.policy": "compact"}


@pytest.fixture
def stream(kafka, tmp_path):
    with closing(Stream(kafka.address, tmp_path)) as stream:
        yield stream


def three_cliques(stream):
    stream.create().send([clique(A), clique(B), clique(C)])
    service = stream.serve()
    return service, clusters(stream.labels(stream.epoch(nodes=30)))


def clusters(labels):
    return {key: label["cluster"] for key, label in labels.items()}


def delete_half_while_down(stream, configs):
    """Ten rows as Debezium sends them, of which five are then deleted and compacted away."""

    def send(row, *values):
        stream.send(values, key=json.dumps({"id": row}).encode())

    stream.create(configs=COMPACT | configs)
    for row in range(10):
        send(row, {"op": "c", "after": {"id": row, "source": "hub", "target": row}})
    service = stream.serve(layout=Layout("debezium"))
    stream.epoch(edges=10)
    service.stop()
    for row in range(5):
        send(row, {"op": "d", "before": {"id": row}}, None)
    stream.compact(stream.topics.edges)


def test_deletes_of_which_compaction_left_only_the_tombstones(stream):
    delete_half_while_down(stream, {})
    for state in "state", "rebuilt":
        after = len(stream.epochs())
        service = stream.serve(layout=Layout("debezium"), state=stream.folder / state)
        assert stream.labels(stream.epoch(after, edges=5)).keys() == {"hub", *"56789"}
        service.stop()


def test_a_state_that_is_older_than_the_tombstones_must_be_rebuilt(stream):
    delete_half_while_down(stream, {"delete.retention.ms": "1"})
    assert "may have removed deletes" in str(stream.serve(layout=Layout("debezium")).failure())
    shutil.rmtree(stream.folder / "state")
    stream.serve(layout=Layout("debezium"))
    assert stream.labels(stream.epoch(edges=5)).keys() == {"hub", *"56789"}


@pytest.mark.parametrize(("later", "edges"), [(range(10, 40), 40), (range(10), 10)])
def test_a_rebuild_after_a_compacted_topic_has_grown_or_been_rewritten(stream, later, edges):
    def send(rows):
        for row in rows:
            stream.send([{"id": row, "source": "hub", "target": row}], key=str(row).encode())

    stream.create(configs=COMPACT)
    send(range(10))
    service = stream.serve()
    first = stream.epoch(edges=10)
    service.stop()
    send(later)
    stream.compact(stream.topics.edges)
    stream.serve(state=stream.folder / "rebuilt")
    assert len(stream.labels(stream.epoch(first["epoch"], edges=edges))) == edges + 1


def test_edges_that_compaction_would_lose_are_refused_also_once_it_is_turned_on(stream):
    stream.create()
    service = stream.serve().ready()
    stream.configure(stream.topics.edges, COMPACT)
    eventually(lambda: service.service.monitor.counts["reconnects"])
    for edge in clique(range(14)):
        stream.send([edge], key=str(edge["source"]).encode())
    assert "compaction can lose edges" in str(service.failure())
    assert "--allow-gap" in with_flags(stream.serve(state=stream.folder / "new").failure())
    assert not stream.labels()
    stream.serve(allow_gap=True)
    stream.epoch(edges=91)


def test_a_marker_batch_that_compaction_has_emptied(stream, monkeypatch):
    topic, empty = stream.topics.edges, []
    stream.create(configs=COMPACT | {"delete.retention.ms": "1"})
    producer = partial(KafkaProducer, bootstrap_servers=stream.address, transactional_id=topic)
    with producer() as crashed, producer() as restarted:
        crashed.init_transactions()
        crashed.begin_transaction()
        crashed.send(topic, json.dumps(clique((1, 2), id="a")).encode(), b"a").get()
        restarted.init_transactions()
    stream.send(clique((3, 4), id="b"), key=b"b")
    records = Fetcher.PartitionRecords
    mended = records._contains_abort_marker

    def noting(self, batch):
        empty.append(batch.is_control_batch and not batch.records_count)
        return mended(self, batch)

    monkeypatch.setattr(records, "_contains_abort_marker", noting)
    eventually(lambda: stream.compact(topic) or any(empty), "an empty marker batch")
    stream.serve()
    assert stream.labels(stream.caught_up()).keys() == {"3", "4"}


@pytest.mark.parametrize("by", ["the service", "someone else"])
def test_a_labels_topic_that_is_recreated_under_the_service(stream, by):
    service, before = three_cliques(stream)
    stream.admin.delete_topics([stream.topics.labels])
    if by == "someone else":
        stream.admin.create_topics([stream.topics.labels], raise_errors=False)
    stream.send([{"source": 0, "target": "new"}])
    eventually(lambda: service.service.monitor.counts["reconnects"])
    stream.epoch(nodes=31)
    service.ready().stop()
    stream.connect()
    expected = before | {"new": before["0"]}
    assert clusters(stream.labels()) == expected
    eventually(lambda: stream.setting(stream.topics.labels, "cleanup.policy") == "compact")
    after = len(stream.epochs())
    stream.serve(state=stream.folder / "new")
    assert clusters(stream.labels(stream.epoch(after))) == expected


def test_no_epoch_is_committed_to_a_labels_topic_that_was_just_recreated(stream, monkeypatch):
    monkeypatch.setattr("warmcut.streaming.service.run.watch", lambda *_: None)
    _, before = three_cliques(stream)
    stream.delete(stream.topics.labels)
    stream.create(stream.topics.labels).send([{"source": 0, "target": "new"}])
    stream.epoch(nodes=31)
    stream.connect()
    assert clusters(stream.labels(stream.epochs()[1])) == before | {"new": before["0"]}


def test_labels_that_retention_took_are_published_again(stream):
    service, before = three_cliques(stream)
    service.stop()
    stream.configure(stream.topics.labels, {"cleanup.policy": "delete"})
    stream.admin.delete_records({TopicPartition(stream.topics.labels, 0): 20})
    stream.serve()
    assert clusters(stream.labels(stream.epoch(epoch=2))) == before
    eventually(lambda: stream.setting(stream.topics.labels, "cleanup.policy") == "compact")


@pytest.mark.parametrize("is_running", [True, False])
def test_a_labels_topic_that_gains_partitions_has_each_key_in_one(stream, is_running):
    service, before = three_cliques(stream)
    if not is_running:
        service.stop()
    stream.admin.create_partitions({stream.topics.labels: 4})
    eventually(lambda: len(stream.partitions(stream.topics.labels)) == 4)
    if is_running:
        eventually(lambda: service.service.monitor.counts["reconnects"])
    else:
        service = stream.serve()
    stream.send([{"op": "delete_node", "source": node} for node in C])
    assert len(stream.epoch(nodes=20)["label_offsets"]) == 4
    service.stop()
    stream.connect()
    last = {(r.partition, r.key.decode()): r.value for r in stream.records(stream.topics.labels)}
    held = [(key, json.loads(value)["cluster"]) for (_, key), value in last.items() if value]
    assert sorted(held) == sorted((str(node), before[str(node)]) for node in [*A, *B])
    after = len(stream.epochs())
    stream.serve()
    assert stream.epoch(after)["changed"] == 0


def test_a_start_reads_only_the_end_of_the_progress_topic(stream, monkeypatch):
    service, _ = three_cliques(stream)
    service.stop()
    topic, read = stream.topics.progress, []
    last = stream.records(topic)[-1]
    stream.send([last.value] * 500, topic=topic, key=last.key)
    poll = reader.Reader.poll
    monkeypatch.setattr(reader.Reader, "poll", lambda self: read.append(poll(self)) or read[-1])
    with Broker(BrokerSettings(stream.address)) as broker:
        assert read_progress(broker, reader.Reader(broker), topic).epoch == 1
    assert sum(len(polled.get(0, ())) for polled in read) <= 8


def test_segments_are_kept_short_enough_to_be_compacted(stream):
    stream.create().create(stream.topics.labels, configs=COMPACT).serve().ready()
    for topic in stream.topics.labels, stream.topics.progress:
        eventually(lambda topic=topic: stream.setting(topic, "segment.ms") == "3600000")


def test_a_cluster_that_allows_no_tuning_of_topics(stream, monkeypatch):
    create = Admin.create_topics

    def strict(admin, topics):
        if any(len(topic["configs"]) > 1 for topic in topics.values()):
            raise PolicyViolationError
        return create(admin, topics)

    monkeypatch.setattr(Admin, "create_topics", strict)
    assert len(three_cliques(stream)[1]) == 30
    assert stream.setting(stream.topics.labels, "cleanup.policy") == "compact"


def test_bootstrap_brokers_that_accept_and_never_answer(stream):
    stream.create().send([clique(A)])
    with socket.create_server(("127.0.0.1", 0)) as silent:
        address = ",".join([f"127.0.0.1:{silent.getsockname()[1]}"] * 7 + [stream.address])
        stream.serve(address=address, options={"bootstrap_timeout_ms": 3_600_000})
        stream.epoch(nodes=10)


def test_lag_and_readiness_during_an_outage(stream):
    def lag():
        lines = monitor.metrics().decode().splitlines()
        return next(float(line.split()[1]) for line in lines if line.startswith("warmcut_lag "))

    stream.create().send([clique(A)])
    with Proxy(stream.address) as proxy:
        service = stream.serve(address=proxy.address).ready()
        monitor = service.service.monitor
        eventually(lambda: lag() == 0)
        proxy.is_down = True
        proxy.cut()
        stream.send([clique(B)])
        eventually(lambda: math.isnan(lag()) and not monitor.is_ready)
        proxy.is_down = False
        stream.epoch(nodes=20)
        eventually(lambda: lag() == 0 and monitor.is_ready)
        service.stop()


def test_scram_with_the_right_and_a_wrong_password(stream, kafka):
    stream.create().send([clique(A)])
    user, password = Kafka.LOGIN
    login = {"security_protocol": "SASL_PLAINTEXT", "sasl_mechanism": "SCRAM-SHA-256"}
    login |= {"sasl_plain_username": user, "sasl_plain_password": password}
    service = stream.serve(address=kafka.sasl_address, options=login)
    stream.epoch(nodes=10)
    service.stop()
    for _ in range(4):
        wrong = login | {"sasl_plain_password": "wrong", "client_id": "wrong"}
        failure = stream.serve(address=kafka.sasl_address, options=wrong).failure()
        assert "refused us: [Error 58] SaslAuthenticationFailed" in str(failure)
    eventually(lambda: not any(t.name == "kafka-io-wrong" for t in threading.enumerate()))


def test_a_broker_with_a_lower_limit_on_transactions(tmp_path):
    with (
        Kafka(settings={"transaction.max.timeout.ms": 70_000}) as kafka,
        closing(Stream(kafka.address, tmp_path)) as stream,
    ):
        stream.create().send([clique(A), clique(B)])
        failure = stream.serve(options={"transaction_timeout_ms": 80_000}).failure()
        assert "transaction.max.timeout.ms" in str(failure)
        stream.serve()
        assert groups(stream.labels(stream.epoch(nodes=20))) == [set(A), set(B)]
