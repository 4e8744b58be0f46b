"""What the service's benchmarks share: a broker, topics, and the service as a process."""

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

from warmcut.demo import local_broker
from warmcut.streaming.service.kafka.broker import Broker
from warmcut.streaming.service.kafka.producing import EdgeProducer
from warmcut.streaming.service.kafka.publisher import create_output_topics
from warmcut.streaming.service.kafka.reader import Reader
from warmcut.streaming.service.kafka.subscriber import Subscriber
from warmcut.streaming.service.settings import BrokerSettings, Topics


class Bench:
    def __init__(self, broker, folder, partitions):
        name = uuid.uuid4().hex[:8]
        self.broker, self.folder, self.process = broker, folder, None
        self.topics = Topics(f"edges-{name}", f"labels-{name}")
        self.producer = EdgeProducer(broker, self.topics.edges, partitions)
        create_output_topics(broker, self.topics)

    @cached_property
    def subscriber(self):
        return Subscriber(self.broker, self.topics)

    def serve(self, *flags, address=None):
        command = [sys.executable, "-m", "warmcut", "serve", "--state", self.folder / "state"]
        command += ["--bootstrap", address or self.broker.settings.bootstrap]
        command += ["--edges-topic", self.topics.edges, "--labels-topic", self.topics.labels]
        command += [f"--kafka={name}={value}" for name, value in local_broker.OPTIONS.items()]
        with open(self.folder / "log", "ab") as log:
            self.process = subprocess.Popen([*command, *map(str, flags)], stderr=log)
        return self.process

    def stop(self):
        if self.process:
            local_broker.end_process(self.process)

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
                    return event, self.subscriber.labels.by_key

    def records(self, topic):
        extent = self.broker.extent(topic)
        polls = Reader(self.broker).between(topic, extent.first, extent.end)
        return [record for records in polls for record in records]


@contextmanager
def bench(partitions=1):
    """New topics on the broker in WARMCUT_TEST_KAFKA, or else on a local one."""
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that the broker is stopped too
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        address = os.environ.get("WARMCUT_TEST_KAFKA")
        address = (
            address or stack.enter_context(local_broker.LocalBroker(folder / "broker")).address
        )
        broker = stack.enter_context(Broker(BrokerSettings(address, local_broker.OPTIONS)))
        run = Bench(broker, folder, partitions)
        stack.callback(run.stop)
        yield run


def edge_table(source, target):
    return pa.table({"source": source, "target": target})


def wait_until(condition):
    while not condition():
        time.sleep(0.005)
