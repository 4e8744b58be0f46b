"""A real broker for the service's tests, and a user's view of its topics.

The broker is the one in WARMCUT_TEST_KAFKA, or with --servers Apache Kafka, or else a local one.
Topics are read with plain kafka-python clients, so that the service is not its own judge.
"""

import json
import os
import subprocess
import sys
import threading
import time
import uuid
from contextlib import ExitStack, closing, contextmanager
from itertools import combinations

import pytest
from kafka import KafkaAdminClient, KafkaConsumer, KafkaProducer, TopicPartition
from kafka.admin import ConfigResource
from servers import Kafka

from warmcut.demo.local_broker import LocalBroker, end_process
from warmcut.streaming.live import LiveClustering
from warmcut.streaming.service.checkpoints import Checkpoints
from warmcut.streaming.service.controls import Controls
from warmcut.streaming.service.kafka.publisher import Publisher
from warmcut.streaming.service.run import Service
from warmcut.streaming.service.settings import BrokerSettings, ServiceSettings, Topics

PATIENCE = 120  # the first test of all compiles the kernels


def eventually(question, what="the condition"):
    deadline = time.monotonic() + PATIENCE
    while not (answer := question()):
        assert time.monotonic() < deadline, f"gave up waiting for {what}"
        time.sleep(0.04)
    return answer


def clique(nodes, **fields):
    return [{"source": a, "target": b, **fields} for a, b in combinations(nodes, 2)]


def groups(labels):
    members = {}
    for label in labels.values():
        members.setdefault(label["cluster"], set()).add(label["node"])
    return sorted(members.values(), key=lambda nodes: sorted(map(str, nodes)))


class Running:
    """The service on a thread of this process."""

    def __init__(self, settings, live, followers, publisher, checkpoints):
        self.controls, self.error, self.service = Controls(), None, None

        def run():
            try:
                with checkpoints(settings) as saved:
                    self.service = Service(settings, saved.load(live), saved, followers, publisher)
                    self.service.run(self.controls)
            except BaseException as error:
                self.error = error

        self.thread = threading.Thread(target=run, daemon=True)
        self.thread.start()

    def check(self):
        if self.error:
            raise self.error

    def ready(self):
        eventually(lambda: self.check() or (self.service and self.service.monitor.is_ready))
        return self

    def failure(self):
        """The error with which it ends."""
        self.thread.join(PATIENCE)
        error, self.error = self.error, None
        assert error is not None
        return error

    def stop(self):
        self.controls.stop = True
        self.thread.join(PATIENCE)
        self.check()


class Stream:
    """One test's topics, state folder and services."""

    def __init__(self, address, folder):
        name = uuid.uuid4().hex[:10]
        self.address, self.folder = address, folder
        self.topics = Topics(f"edges-{name}", f"labels-{name}")
        self._stack, self._services = ExitStack(), []
        self.connect()

    def connect(self):
        self.admin = self._stack.enter_context(KafkaAdminClient(bootstrap_servers=self.address))
        where = {"bootstrap_servers": self.address, "allow_auto_create_topics": False}
        self.producer = self._stack.enter_context(KafkaProducer(**where, metadata_max_age_ms=200))
        self._consumer = KafkaConsumer(
            **where,
            isolation_level="read_committed",
            fetch_max_wait_ms=10,
            retry_backoff_ms=10,
        )
        self._stack.enter_context(self._consumer)

    def close(self):
        with self._stack:
            for service in self._services:
                service.stop()

    def create(self, topic=None, partitions=1, configs=()):
        wanted = {
            topic or self.topics.edges: {"num_partitions": partitions, "configs": dict(configs)}
        }
        self.admin.create_topics(wanted, wait_for_metadata=True)
        return self

    def delete(self, *topics):
        """Again if need be, as the local broker makes a topic for a fetch that comes late."""

        def are_gone():
            if left := [topic for topic in topics if self.partitions(topic)]:
                self.admin.delete_topics(left, raise_errors=False)
            return not left

        self._consumer.topics()  # waits behind any fetch
        eventually(are_gone)

    def partitions(self, topic):
        (found,) = self.admin.describe_topics([topic])
        return [TopicPartition(topic, p["partition_index"]) for p in found["partitions"]]

    def setting(self, topic, name):
        found = self.admin.describe_configs([ConfigResource("TOPIC", topic)], config_filter="all")
        return found["topic"][topic][name]["value"]

    def configure(self, topic, configs):
        self.admin.alter_configs([ConfigResource("TOPIC", topic, configs)])
        eventually(lambda: all(self.setting(topic, name) == configs[name] for name in configs))

    def send(self, messages, partition=0, topic=None, key=None, timestamp_ms=None):
        """Send each message, as JSON unless it is bytes or None."""
        values = [m if isinstance(m, bytes | None) else json.dumps(m).encode() for m in messages]
        topic = topic or self.topics.edges
        eventually(lambda: partition in self.producer.partitions_for(topic))
        for sent in [
            self.producer.send(topic, value, key, None, partition, timestamp_ms) for value in values
        ]:
            sent.get()

    def serve(
        self,
        live=None,
        followers=(),
        publisher=Publisher,
        checkpoints=Checkpoints,
        address=None,
        options=(),
        **changes,
    ):
        chosen = {"state": self.folder / "state", "topics": self.topics, "interval": 0.1}
        broker = BrokerSettings(address or self.address, dict(options))
        settings = ServiceSettings(broker, **chosen | changes)
        live = LiveClustering(text_ids=True) if live is None else live
        self._services.append(Running(settings, live, followers, publisher, checkpoints))
        return self._services[-1]

    def flags(self):
        topics = ["--edges-topic", self.topics.edges, "--labels-topic", self.topics.labels]
        return ["--bootstrap", self.address, *topics, "--state", str(self.folder / "state")]

    @contextmanager
    def process(self, *flags, **popen):
        """`warmcut serve` in a process of its own; its log goes to `self.log()`."""
        command = [sys.executable, "-m", "warmcut", "serve", *self.flags(), "--interval", "0.1"]
        with open(self.folder / "log", "ab") as log:
            process = subprocess.Popen([*command, *flags], stderr=log, **popen)
        try:
            yield process
        finally:
            end_process(process)

    def log(self):
        return (self.folder / "log").read_text()

    def records(self, topic):
        """All committed records of a topic.

        They are read from the start each time: the local broker hides a producer's records from a
        fetch that begins after one of its aborted transactions.
        """
        if not (partitions := self.partitions(topic)):
            return []
        self._consumer.assign(partitions)
        firsts = self._consumer.beginning_offsets(partitions)
        for partition in partitions:
            self._consumer.seek(partition, firsts[partition])
        records, ends = [], self._consumer.end_offsets(partitions)
        while any(self._consumer.position(p) < ends[p] for p in partitions):
            records += [r for polled in self._consumer.poll(20).values() for r in polled]
        return records

    def messages(self, topic):
        return [json.loads(record.value) for record in self.records(topic)]

    def epochs(self):
        return [event for event in self.messages(self.topics.events) if event["type"] == "epoch"]

    def epoch(self, after=0, **wanted):
        """Wait for an epoch with these figures."""

        def found():
            for service in self._services:
                service.check()
            later = [epoch for epoch in self.epochs() if epoch["epoch"] > after]
            return [epoch for epoch in later if wanted.items() <= epoch.items()]

        try:
            return eventually(found)[-1]
        except AssertionError:
            pytest.fail(f"no epoch with {wanted}; the last were {self.epochs()[-2:]}")

    def labels(self, epoch=None):
        """The labels by key, as a reader holds them at the end of `epoch`, or now."""
        held = {}
        for record in self.records(self.topics.labels):
            if epoch is None or record.offset < epoch["label_offsets"][str(record.partition)]:
                held[record.key.decode()] = record.value and json.loads(record.value)
        return {key: label for key, label in held.items() if label}

    def compact(self, topic):
        """Wait until the log cleaner has been over all that is in the topic now.

        It takes only closed segments, and only a later record closes one. Those sent for that
        are tombstones of a key that nothing else has.
        """
        quick = {"cleanup.policy": "compact", "min.compaction.lag.ms": "0", "segment.ms": "100"}
        self.configure(topic, quick | {"min.cleanable.dirty.ratio": "0.0"})
        key = json.dumps({"id": uuid.uuid4().hex}).encode()
        first = self.producer.send(topic, None, key, partition=0).get().offset

        def is_done():
            time.sleep(0.15)
            self.producer.send(topic, None, key, partition=0).get()
            return first not in {record.offset for record in self.records(topic)}

        eventually(is_done, "compaction")

    def caught_up(self):
        """Wait for an epoch that holds all that is in the edges topic now."""
        ends = self._consumer.end_offsets(self.partitions(self.topics.edges))
        return self.epoch(edge_offsets={str(place.partition): end for place, end in ends.items()})

    def rejected(self):
        return [(bad["partition"], bad["offset"]) for bad in self.messages(self.topics.rejected)]


@pytest.fixture(scope="session")
def kafka():
    with Kafka() as cluster:
        yield cluster


@pytest.fixture(scope="session")
def broker(request, tmp_path_factory):
    """A broker's address."""
    if address := os.environ.get("WARMCUT_TEST_KAFKA"):
        yield address
    elif request.config.option.servers:
        yield request.getfixturevalue("kafka").address
    else:
        with LocalBroker(tmp_path_factory.mktemp("broker")) as local:
            yield local.address


@pytest.fixture
def stream(broker, tmp_path):
    with closing(Stream(broker, tmp_path)) as stream:
        yield stream
