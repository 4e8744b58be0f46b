"""What the service has done lately, for its metrics and its status page."""

import time
from collections import deque
from collections.abc import Iterator

from prometheus_client import CollectorRegistry, ProcessCollector, generate_latest
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric

from warmcut.streaming.labels.overlap import Event
from warmcut.streaming.live import LiveClustering
from warmcut.streaming.service.checkpoints import Checkpoints
from warmcut.streaming.service.kafka.publisher import Update
from warmcut.streaming.service.records.decoder import Decoded

_RATE_SECONDS = 2.0
_READY_SECONDS = 20.0
_EPOCHS_KEPT = 240
_EVENTS_KEPT = 30

_COUNTERS = {
    "records": "Records read from the edges topic",
    "edge_rows": "Edge rows applied",
    "rejected_records": "Records sent to the rejected topic",
    "skipped_records": "Records that were filtered out or held no edge",
    "labels_published": "Labels and tombstones published",
    "reconnects": "Times that the connection to Kafka was given up and made again",
}


class Monitor:
    """Written by the service's thread alone, and read by any."""

    def __init__(self, live: LiveClustering, checkpoints: Checkpoints) -> None:
        self.live = live
        self.counts = dict.fromkeys(_COUNTERS, 0)
        self.lag = 0
        self.edges_per_second = 0.0
        self.epochs: deque[Event] = deque(maxlen=_EPOCHS_KEPT)
        self.events: deque[Event] = deque(maxlen=_EVENTS_KEPT)
        self._checkpoints = checkpoints
        self._polled: float | None = None
        self._rate_since = (time.monotonic(), 0)
        self._registry = CollectorRegistry()
        self._registry.register(self)
        ProcessCollector(registry=self._registry)

    @property
    def is_ready(self) -> bool:
        """Whether the service has recovered and is polling. An outage blocks its loop."""
        return self._polled is not None and time.monotonic() - self._polled < _READY_SECONDS

    def note_connected(self) -> None:
        self._polled = time.monotonic()

    def note_poll(self, records: int, decoded: Decoded, lag: int) -> None:
        self._polled, self.lag = time.monotonic(), lag
        self.counts["records"] += records
        self.counts["edge_rows"] += sum(map(len, decoded.batches))
        self.counts["skipped_records"] += decoded.skipped
        since, rows = self._rate_since
        if self._polled - since >= _RATE_SECONDS:
            self.edges_per_second = (self.counts["edge_rows"] - rows) / (self._polled - since)
            self._rate_since = (self._polled, self.counts["edge_rows"])

    def note_published(self, update: Update) -> None:
        self.counts["rejected_records"] += len(update.rejections)
        self.counts["labels_published"] += len(update.labels) + len(update.gone)
        self.events.extend(update.events)
        if update.epoch:
            self.epochs.append(update.epoch)

    def note_outage(self) -> None:
        self._polled, self.edges_per_second = None, 0.0
        self.counts["reconnects"] += 1

    def metrics(self) -> bytes:
        return generate_latest(self._registry)

    def collect(self) -> Iterator[Metric]:
        stats = self.live.stats()
        latest = self.epochs[-1] if self.epochs else {}
        saved_at = self._checkpoints.written_at or 0
        counters = [(name, text, self.counts[name]) for name, text in _COUNTERS.items()] + [
            ("absent_deletes", "Deletes of what was not there", stats.absent_deletes),
            ("late_rows", "Rows that came after their window had closed", stats.late_rows),
            ("refilterings", "Full re-filterings", stats.refilterings),
        ]
        gauges = [
            ("ready", "1 while connected and reading", self.is_ready),
            ("lag", "Offsets of the edges topic still to be read", self.lag),
            ("edges_per_second", "Edge rows applied a second", self.edges_per_second),
            ("nodes", "Nodes in the graph", stats.nodes),
            ("edges", "Pairs in the graph", stats.edges),
            ("total_weight", "The sum of the pairs' weights", stats.total_weight),
            ("clusters", "Clusters", stats.k),
            ("modularity", "The modularity of the labels", stats.modularity),
            ("drift", "Share of the weight changed since the last full filtering", stats.drift),
            ("churn", "Share of the nodes that moved in the last epoch", stats.churn),
            ("epoch", "The number of the last epoch", stats.epoch),
            ("epoch_seconds", "Time that the last re-clustering took", latest.get("seconds", 0)),
            ("epoch_timestamp_seconds", "When the last epoch was made", latest.get("time", 0)),
            ("checkpoint_seconds", "Time that the last checkpoint took", self._checkpoints.seconds),
            ("checkpoint_timestamp_seconds", "When the last checkpoint was written", saved_at),
        ]
        for name, text, count in counters:
            yield CounterMetricFamily(f"warmcut_{name}", text, count)
        for name, text, value in gauges:
            yield GaugeMetricFamily(f"warmcut_{name}", text, float(value))
