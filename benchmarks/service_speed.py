"""The service's rate on a backlog, beside LiveClustering alone and a bare consumer loop.

The service runs in this process, after its peer, so that neither pays for loading kernels. Its
time ends when the epoch that holds the last edge is committed.
"""

import json
import threading
import time
from dataclasses import replace

import numpy as np
from common import arguments, header, row, timed
from kafka import KafkaConsumer, TopicPartition
from service_common import bench, edge_table, wait_until

# isort: split
from registries import LocalRegistry, avro, proto_file

from warmcut import LiveClustering
from warmcut.streaming.service.checkpoints import Checkpoints
from warmcut.streaming.service.controls import Controls
from warmcut.streaming.service.kafka.writer import Writer
from warmcut.streaming.service.run import Service, collect_rarely
from warmcut.streaming.service.settings import ServiceSettings

BATCH = 10_000


def catch_up(run, **changes):
    """The seconds from the end of recovery to the last epoch, and the labels published."""
    settings = ServiceSettings(run.broker.settings, run.folder / "state", run.topics, **changes)
    controls = Controls()
    with Checkpoints(settings) as checkpoints:
        service = Service(settings, checkpoints.load(LiveClustering(text_ids=True)), checkpoints)
        monitor, began = service.monitor, []

        def stop_when_done():
            wait_until(lambda: monitor.is_ready)
            began.append(time.perf_counter())
            epochs = monitor.epochs
            wait_until(lambda: epochs and epochs[-1]["edge_offsets"] == run.producer.ends)
            began.append(time.perf_counter())
            controls.stop = True

        threading.Thread(target=stop_when_done, daemon=True).start()
        service.run(controls)
    return began[1] - began[0], monitor.counts["labels_published"]


def through_live(live, edges):
    for batch in edges.to_batches(BATCH):
        live.add_edges(batch["source"], batch["target"])
    live.recluster()


def bare_loop(run, count):
    address = run.broker.settings.bootstrap
    with KafkaConsumer(bootstrap_servers=address, receive_message_max_bytes=1 << 27) as consumer:
        consumer.assign([place := TopicPartition(run.topics.edges, 0)])
        consumer.seek(place, 0)
        began = time.perf_counter()
        while count:
            for records in consumer.poll(100).values():
                count -= len([json.loads(record.value) for record in records])
        return time.perf_counter() - began


def report(work, peer, edges, peer_seconds, seconds, labels):
    rates = (f"{edges / spent:,.0f}" for spent in (seconds, peer_seconds))
    row(
        work,
        f"{edges:,}",
        f"{labels:,}",
        next(rates),
        peer,
        next(rates),
        f"{peer_seconds / seconds:.0%}",
    )


def arrow(data, nodes):
    source, target, _ = data.planted(nodes, 200)
    edges, live = edge_table(source, target), LiveClustering()
    halves = {
        "from empty": edges.slice(0, len(edges) // 2),
        "doubling": edges.slice(len(edges) // 2),
    }
    with bench() as run:
        for name, half in halves.items():
            peer_seconds, _ = timed(lambda half=half: through_live(live, half))
            run.producer.send(half)
            report(f"Arrow, {name}", "LiveClustering", len(half), peer_seconds, *catch_up(run))


def single_json(data, nodes):
    source, target, _ = data.planted(nodes, 20)
    with bench() as run:
        run.producer.send(edge_table(source, target), "json")
        peer_seconds = np.median([bare_loop(run, len(source)) for _ in range(3)])
        report("One JSON edge a message", "bare loop", len(source), peer_seconds, *catch_up(run))


def registered(data, nodes):
    """Each format has its own topic on one broker. They take three turns, and the median counts."""
    source, target, _ = data.planted(nodes, 20)
    edges = edge_table(source, target)
    schemas = {
        "AVRO": avro("Edge", source="long", target="long"),
        "PROTOBUF": proto_file({"Edge": {"source": "int64", "target": "int64"}})["Edge"],
        "JSON": {"title": "Edge", "type": "object"},
    }
    with bench() as run, LocalRegistry() as registry:
        writer, topics = Writer(run.broker), {None: run.topics.edges}
        run.producer.send(edges, "json")
        for kind, schema in schemas.items():
            write, topics[kind] = registry.writer(kind, schema), f"{run.topics.edges}-{kind}"
            run.broker.ensure_topic(topics[kind], {}, 1)
            writer.write(topics[kind], 0, ((None, write(edge)[0]) for edge in edges.to_pylist()))
        seconds = {kind: [] for kind in topics}
        for kind in [*topics] * 3:
            with run.another() as turn:
                turn.topics, turn.producer = replace(turn.topics, edges=topics[kind]), run.producer
                spent, labels = catch_up(turn, registry=registry.options if kind else {})
            seconds[kind].append(spent)
    plain = np.median(seconds.pop(None))
    for kind, spent in seconds.items():
        name = "JSON Schema" if kind == "JSON" else kind.title()
        report(f"One {name} edge a message", "JSON", len(edges), plain, np.median(spent), labels)


def warm_up(data):
    edges = edge_table(*data.planted(20_000, 10)[:2])
    for live in LiveClustering(), LiveClustering(text_ids=True):
        through_live(live, edges.slice(0, 100_000))
        through_live(live, edges.slice(100_000))


if __name__ == "__main__":
    parser = arguments(__doc__)
    parser.add_argument("--arrow-nodes", type=int, default=1_000_000, help="0 skips this part")
    parser.add_argument("--json-nodes", type=int, default=50_000, help="0 skips this part")
    parser.add_argument("--registry-nodes", type=int, default=50_000, help="0 skips this part")
    options = parser.parse_args()
    warm_up(options.data)
    collect_rarely()  # as `warmcut serve` does; the peers get it too
    header("Work", "Edges", "Labels", "Edges a second", "Peer", "Its edges a second", "Share")
    if options.arrow_nodes:
        arrow(options.data, options.arrow_nodes)
    if options.json_nodes:
        single_json(options.data, options.json_nodes)
    if options.registry_nodes:
        registered(options.data, options.registry_nodes)
