"""Showing how the first records of the edges topic would be read. Nothing is written."""

from collections import Counter
from collections.abc import Iterator
from itertools import islice

import numpy as np

from warmcut.adapters.edges import DELETE, DELETE_NODE, INSERT
from warmcut.adapters.options import node_text
from warmcut.core.base.errors import Option
from warmcut.streaming.graph.batch import Batch
from warmcut.streaming.live import LiveClustering
from warmcut.streaming.service.kafka.broker import Broker
from warmcut.streaming.service.kafka.reader import Reader, Record
from warmcut.streaming.service.kafka.source import start_offsets
from warmcut.streaming.service.kafka.topics import POLICY
from warmcut.streaming.service.records.decoder import Decoder
from warmcut.streaming.service.records.registry import open_registry
from warmcut.streaming.service.records.rejections import summary
from warmcut.streaming.service.settings import ServiceSettings

_SHOWN = 10
_OPERATIONS = {INSERT: "insert", DELETE: "delete", DELETE_NODE: "delete node"}


def _first_records(broker: Broker, settings: ServiceSettings, count: int) -> list[Record]:
    topic = settings.topics.edges
    start = start_offsets(broker, topic, settings.start_from or "earliest")
    polls = Reader(broker).between(topic, start, broker.extent(topic).end)
    return list(islice((record for records in polls for record in records), count))


def report(
    broker: Broker, settings: ServiceSettings, live: LiveClustering, count: int
) -> Iterator[str]:
    """The lines of a report on `count` records. They are applied to `live`, to find its hubs."""
    topic, records = settings.topics.edges, _first_records(broker, settings, count)
    compacted = "compact" in broker.configs(topic)[topic].get(POLICY, "")
    registry = open_registry(settings.registry, broker, patient=False)
    decoder = Decoder(
        settings.layout, live, compacted=compacted, allow_gap=settings.allow_gap, registry=registry
    )
    decoded = decoder.decode(records)
    yield (
        f"{len(records):,} records of {topic!r}: {decoded.rows:,} edge rows, "
        f"{len(decoded.rejections):,} rejected, {decoded.skipped:,} skipped"
    )
    decoded.apply_to(live)
    graph = live.graph()
    yield f"Graph: {graph.n:,} nodes, {graph.edges:,} edges, total weight {graph.total_weight:g}"
    shown = (row for batch in decoded.batches for row in _rows(batch))
    yield from _section("First edges", list(islice(shown, _SHOWN)))
    unseen = [f"{name}={path}" for name, path in decoded.unseen.items()]
    yield from _section("Fields that no record has", unseen)
    reasons = Counter(rejection.reason for rejection in decoded.rejections)
    first = {rejection.reason: rejection for rejection in reversed(decoded.rejections)}
    rejects = [
        f"{count:,} like partition {first[why].partition}, offset {first[why].offset}: {why}"
        for why, count in reasons.most_common(_SHOWN)
    ]
    yield from _section("Rejected", rejects)
    hubs = [f"{node_text(hub.node)}: {hub.neighbours:,} neighbours" for hub in graph.hubs()]
    remedies = f"{Option('ignore_nodes').flag} and {Option('max_degree').flag}"
    yield from _section(f"Hubs (see {remedies})", hubs)
    yield from _section("Left out as hubs", [node_text(node) for node in live.hubs()[:_SHOWN]])
    if decoded.rejections:
        yield f"\n{summary(settings.layout, decoded.records, decoded.rejections)}"


def _rows(batch: Batch) -> Iterator[str]:
    for row in range(len(batch)):
        columns = {"source": batch.source, "target": batch.target, "id": batch.id}
        given = {
            name: node_text(ids.take([row]).to_list()[0])
            for name, ids in columns.items()
            if ids is not None and ids.entries["form"][row]
        }
        for name, numbers in ("weight", batch.weight), ("time", batch.time):
            if numbers is not None and not np.isnan(numbers[row]):
                given[name] = f"{numbers[row]:.15g}"
        fields = " ".join(f"{name}={value}" for name, value in given.items())
        yield f"{_OPERATIONS.get(int(batch.op[row]), 'skip')} {fields}"


def _section(title: str, lines: list[str]) -> list[str]:
    return [f"\n{title}:", *(f"  {line}" for line in lines)] if lines else []
