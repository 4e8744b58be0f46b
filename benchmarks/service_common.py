"""What the service's benchmarks share: Apache Kafka, topics, and the service as a process.

Run `make servers` first, or name a broker of your own in WARMCUT_TEST_KAFKA.
"""

import os
import signal
import subprocess
import sys
import tempfile
import time
import uuid
from contextlib import ExitStack, contextmanager
from functools import cached_property
from pathlib import Path

import pyarrow as pa

from warmcut.demo.local_broker import end_process
from warmcut.streaming.service.kafka.broker import Broker
from warmcut.streaming.service.kafka.producing import EdgeProducer
from warmcut.streaming.service.kafka.reader import Reader
from warmcut.streaming.service.kafka.subscriber import Subscriber
from warmcut.streaming.service.kafka.topics import create_output_topics
from warmcut.streaming.service.settings import BrokerSettings, Topics

sys.path.append(str(Path(__file__).parents[1] / "tests/support"))
from servers import Kafka


class Bench:
    def __init__(self, broker, folder, partitions, cluster):
        name = uuid.uuid4().hex[:8]
        self.broker, self.folder, self.cluster, self.process = broker, folder, cluster, None
        self.partitions = partitions
        self.topics = Topics(f"edges-{name}", f"labels-{name}")
        self.producer = EdgeProducer(broker, self.topics.edges, partitions)
        create_output_topics(broker, self.topics)

    @contextmanager
    def another(self):
        """Other topics and another service, on the same brokers."""
        folder = Path(tempfile.mkdtemp(dir=self.folder))
        other = Bench(self.broker, folder, self.partitions, self.cluster)
        try:
            yield other
        finally:
            other.stop()

    @cached_property
    def subscriber(self):
        return Subscriber(self.broker, self.topics)

    def arguments(self, *flags, address=None):
        words = ["serve", "--state", self.folder / "state", *flags]
        words += ["--bootstrap", address or self.broker.settings.bootstrap]
        words += ["--edges-topic", self.topics.edges, "--labels-topic", self.topics.labels]
        return list(map(str, words))

    def serve(self, *flags, address=None):
        command = [sys.executable, "-m", "warmcut", *self.arguments(*flags, address=address)]
        with open(self.folder / "log", "ab") as log:
            self.process = subprocess.Popen(command, stderr=log)
        return self.process

    def stop(self):
        if self.process:
            end_process(self.process)

    def log(self):
        """The service's log. If the service has ended, so does the benchmark."""
        text = (self.folder / "log").read_text()
        if self.process.poll() is not None:
            raise SystemExit(text)
        return text

    def last_epoch(self):
        """Wait for the epoch that holds all that was sent. Gives its event and its labels."""
        ends = self.broker.extent(self.topics.edges).end
        while True:
            self.log()
            for event in self.subscriber.poll():
                read = event.get("edge_offsets", {})
                if all(read.get(str(partition), 0) >= end for partition, end in ends.items()):
                    return event, self.subscriber.labels.by_key()

    def records(self, topic):
        extent = self.broker.extent(topic)
        polls = Reader(self.broker).between(topic, extent.first, extent.end)
        return [record for records in polls for record in records]


@contextmanager
def bench(partitions=1, brokers=1):
    """New topics on the broker in WARMCUT_TEST_KAFKA, or else on a cluster of their own."""
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that the broker is stopped too
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        address = os.environ.get("WARMCUT_TEST_KAFKA")
        cluster = None if address else stack.enter_context(Kafka(brokers))
        broker = stack.enter_context(Broker(BrokerSettings(address or cluster.address)))
        run = Bench(broker, folder, partitions, cluster)
        stack.callback(run.stop)
        yield run


def edge_table(source, target):
    return pa.table({"source": source, "target": target})


def wait_until(condition):
    while not condition():
        time.sleep(0.01)
