"""Showing how the first records of the edges topic would be read. Nothing is written."""

from collections import Counter
from collections.abc import Iterator
from itertools import chain, islice

import numpy as np

from warmcut.adapters.edges import DELETE, DELETE_NODE, INSERT
from warmcut.adapters.options import node_text
from warmcut.core.base.errors import Option
from warmcut.streaming.graph.batch import Batch
from warmcut.streaming.live import LiveClustering
from warmcut.streaming.service.kafka.broker import Broker
from warmcut.streaming.service.kafka.reader import Reader
from warmcut.streaming.service.kafka.source import start_offsets
from warmcut.streaming.service.kafka.start import offsets_in
from warmcut.streaming.service.kafka.topics import is_compacted
from warmcut.streaming.service.records.decoder import Decoded, Decoder
from warmcut.streaming.service.records.registry import open_registry
from warmcut.streaming.service.records.rejections import summary
from warmcut.streaming.service.records.scope import seen_by
from warmcut.streaming.service.settings import ServiceSettings

_SHOWN = 10
_OPERATIONS = {INSERT: "insert", DELETE: "delete", DELETE_NODE: "delete node"}


def report(
    broker: Broker, settings: ServiceSettings, live: LiveClustering, count: int
) -> Iterator[str]:
    """A report on `count` records of each topic. They are applied to `live`, to find its hubs."""
    edges, reader = settings.topics.edges, Reader(broker)
    start = start_offsets(broker, edges, settings.start_from or "earliest")
    ends, read = broker.extent(edges).end, {}
    for topic, config in broker.configs(*settings.inputs).items():
        polls = reader.between(topic, start, offsets_in(topic, ends))
        records = list(islice(chain.from_iterable(polls), count))
        read[topic] = decoded = Decoder(
            settings.inputs[topic].layout,
            view := seen_by(topic, live, settings),
            compacted=is_compacted(config),
            allow_gap=settings.allow_gap,
            registry=open_registry(settings.registry, broker, patient=False),
        ).decode(records)
        decoded.apply_to(view)
        yield (
            f"{len(records):,} records of {topic!r}: {decoded.rows:,} edge rows, "
            f"{len(decoded.rejections):,} rejected, {decoded.skipped:,} skipped"
        )
    graph = live.graph()
    yield f"Graph: {graph.n:,} nodes, {graph.edges:,} edges, total weight {graph.total_weight:g}"
    for topic, decoded in read.items():
        yield from _details(decoded, f" ({topic})" * (topic != edges))
    hubs = [f"{node_text(hub.node)}: {hub.neighbours:,} neighbours" for hub in graph.hubs()]
    remedies = f"{Option('ignore_nodes').flag} and {Option('max_degree').flag}"
    yield from _section(f"Hubs (see {remedies})", hubs)
    yield from _section("Left out as hubs", [node_text(node) for node in live.hubs()[:_SHOWN]])
    for topic, decoded in read.items():
        if decoded.rejections:
            yield f"\n{summary(settings.inputs[topic].layout, decoded.records, decoded.rejections)}"


def _details(decoded: Decoded, of: str) -> Iterator[str]:
    shown = (row for batch in decoded.batches for row in _rows(batch))
    yield from _section(f"First edges{of}", list(islice(shown, _SHOWN)))
    unseen = [f"{name}={path}" for name, path in decoded.unseen.items()]
    yield from _section(f"Fields that no record has{of}", unseen)
    reasons = Counter(rejection.reason for rejection in decoded.rejections)
    first = {rejection.reason: rejection for rejection in reversed(decoded.rejections)}
    rejects = [
        f"{count:,} like partition {first[why].partition}, offset {first[why].offset}: {why}"
        for why, count in reasons.most_common(_SHOWN)
    ]
    yield from _section(f"Rejected{of}", rejects)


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
