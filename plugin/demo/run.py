"""The demo: a local broker, the real service in its own process, and a stream between them."""

import os
import signal
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

import click
import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from warmcut.adapters.arrow import from_numpy
from warmcut.adapters.columns import column_to_arrow
from warmcut.adapters.files.options import FileOptions
from warmcut.adapters.files.write import write_table
from warmcut.adapters.options import GraphOptions
from warmcut.cli.options import load_edges
from warmcut.demo import graph as demo_graph
from warmcut.demo import local_broker
from warmcut.streaming.labels.events import Event
from warmcut.streaming.service.errors import ServiceError
from warmcut.streaming.service.kafka.broker import Broker
from warmcut.streaming.service.kafka.producing import EdgeProducer, with_declared_types
from warmcut.streaming.service.kafka.published import Label
from warmcut.streaming.service.kafka.start import PartitionOffsets
from warmcut.streaming.service.kafka.subscriber import Subscriber
from warmcut.streaming.service.kafka.topics import create_output_topics
from warmcut.streaming.service.settings import BrokerSettings, Topics

_INTERVAL = "0.5"
_EVENTS_SHOWN = 3
_COLUMNS = "{:>5}  {:>9}  {:>10}  {:>8}  {:>10}  {:>7}  {:>9}  {}"


def run_demo(
    file: str | None, reading: FileOptions, k: int | None, stages: int, output: str | None
) -> None:
    edges, truth = _file_edges(file, reading) if file else _planted_edges()
    for number in signal.SIGTERM, signal.SIGHUP:
        signal.signal(number, signal.default_int_handler)
    topics = Topics()
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="warmcut-demo-")))
        address = stack.enter_context(local_broker.LocalBroker(folder / "broker")).address
        broker = stack.enter_context(Broker(BrokerSettings(address, local_broker.OPTIONS)))
        producer = EdgeProducer(broker, topics.edges)
        create_output_topics(broker, topics)
        service = stack.enter_context(_service(folder, address, k))
        click.echo(f"A local broker listens on {address}, and `warmcut serve` reads from it.")
        click.echo("The first run ever compiles kernels, so its first epoch takes a while.\n")
        screen = _Screen(Subscriber(broker, topics), truth)
        size = -(-len(edges) // stages)
        for first in range(0, len(edges), size):
            producer.send(edges.slice(first, size))
            while not screen.shows(producer.ends):
                if service.poll() is not None:
                    raise ServiceError(f"the service ended:\n{(folder / 'log').read_text()}")
        if output:
            _write_labels(screen.labels(), output)
    click.echo("\nThe broker and the service have stopped, and their files are removed.")


def _planted_edges() -> tuple[pa.Table, NDArray[np.int64]]:
    click.echo(
        f"A graph grows to {demo_graph.NODES:,} nodes in {demo_graph.COMMUNITIES} planted "
        f"communities, {demo_graph.LATE_COMMUNITIES} of which are born halfway.\n"
        "Agreement with them is the adjusted Rand index: 1 is exact, 0 is chance."
    )
    return demo_graph.growing_graph()


def _file_edges(file: str, reading: FileOptions) -> tuple[pa.Table, None]:
    edges = with_declared_types(load_edges(file, reading, GraphOptions()))
    in_time_order = "time" in edges.column_names and "op" not in edges.column_names
    return edges.sort_by("time") if in_time_order else edges, None


@contextmanager
def _service(folder: Path, address: str, k: int | None) -> Iterator["subprocess.Popen[bytes]"]:
    command = [sys.executable, "-m", "warmcut", "serve", "--bootstrap", address]
    command += ["--state", str(folder / "state"), "--interval", _INTERVAL]
    command += [f"--kafka={name}={value}" for name, value in local_broker.OPTIONS.items()]
    command += ["-k", str(k)] if k else []
    # Settings meant for the user's own service must not reach this one.
    environment = {name: v for name, v in os.environ.items() if not name.startswith("WARMCUT_")}
    with open(folder / "log", "wb") as log:
        process = subprocess.Popen(
            command, stdout=log, stderr=log, env=environment, start_new_session=True
        )
    try:
        yield process
    finally:
        local_broker.end_process(process, patience=3.0)


class _Screen:
    """Prints a line for each epoch."""

    def __init__(self, subscriber: Subscriber, truth: NDArray[np.int64] | None) -> None:
        self._subscriber = subscriber
        self._truth = truth
        self._events: list[str] = []
        self._shown: dict[str, int] = {}
        heads = "epoch", "nodes", "edges", "clusters", "modularity", "moved"
        click.echo(_COLUMNS.format(*heads, "" if truth is None else "agreement", "events"))

    def shows(self, offsets: PartitionOffsets) -> bool:
        """Print what has come, and say if it reflects the edges up to `offsets`."""
        for event in self._subscriber.poll():
            if event["type"] == "epoch":
                self._print(event)
                self._shown = event["edge_offsets"]
            elif event["epoch"] > 1 and event["type"] != "change":
                self._events.append(f"{event['type']} of {event['cluster']}")
        return all(self._shown.get(str(p), 0) >= offset for p, offset in offsets.items())

    def labels(self) -> list[Label]:
        return list(self._subscriber.labels.by_key().values())

    def _print(self, epoch: Event) -> None:
        events, self._events = self._events, []
        if len(events) > _EVENTS_SHOWN:
            events[_EVENTS_SHOWN:] = [f"{len(events) - _EVENTS_SHOWN} more"]
        counts = (f"{epoch[name]:,}" for name in ("epoch", "nodes", "edges", "k"))
        figures = f"{epoch['modularity']:.3f}", f"{epoch['moved']:,}", self._agreement()
        click.echo(_COLUMNS.format(*counts, *figures, ", ".join(events)).rstrip())

    def _agreement(self) -> str:
        if self._truth is None:
            return ""
        nodes, clusters = np.array([(label.node, label.cluster) for label in self.labels()]).T
        return f"{demo_graph.adjusted_rand_index(self._truth[nodes], clusters):.3f}"


def _write_labels(labels: list[Label], output: str) -> None:
    nodes: list[Any] = [label.node for label in labels]
    clusters = from_numpy(np.array([label.cluster for label in labels], np.int64))
    write_table(pa.table({"node": column_to_arrow(nodes), "cluster": clusters}), output)
