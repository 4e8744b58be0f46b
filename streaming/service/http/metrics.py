"""What the service has done lately, for its metrics and its status page."""

import math
import time
from collections import deque
from collections.abc import Iterator

from prometheus_client import CollectorRegistry, ProcessCollector, generate_latest
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric

from warmcut.streaming.labels.events import Event
from warmcut.streaming.live import LiveClustering
from warmcut.streaming.service.checkpoints import Checkpoints
from warmcut.streaming.service.http.ranking import Ranking
from warmcut.streaming.service.kafka.publisher import Update
from warmcut.streaming.service.kafka.start import PartitionOffsets, locate, offsets_in
from warmcut.streaming.service.polls import Poll

_RATE_SECONDS = 2.0
_READY_SECONDS = 20.0
_KNOWN_SECONDS = 5.0  # for which the ends of the edges topic are taken to be known
_EPOCHS_KEPT = 240

_COUNTERS = {
    "records": "Records read from the edges topic",
    "edge_rows": "Edge rows applied",
    "rejected_records": "Records sent to the rejected topic",
    "skipped_records": "Records that were filtered out or held no edge",
    "labels_published": "Labels and tombstones published",
    "reconnects": "Times that the connection to Kafka was given up and made again",
}


class Monitor:
    """Written by the service's thread, but for `note_ends`, and read by any."""

    def __init__(self, live: LiveClustering, checkpoints: Checkpoints) -> None:
        self.live = live
        self.counts = dict.fromkeys(_COUNTERS, 0)
        self.role: str | None = None
        """Of a replica: "leader" or "standby"."""
        self.caught_up: float | None = None
        """The latest Unix time whose records have all been applied, if one is known."""
        self._offsets: PartitionOffsets = {}
        self._ends: PartitionOffsets = {}
        self._looked = -math.inf
        self._goal: tuple[float, PartitionOffsets] | None = None
        self.edges_per_second = 0.0
        self.epochs: deque[Event] = deque(maxlen=_EPOCHS_KEPT)
        self.events = Ranking(lambda event: event["moved"], _EPOCHS_KEPT)
        self.changes = Ranking(lambda row: row["joined"] + row["left"], _EPOCHS_KEPT)
        self._checkpoints = checkpoints
        self._polled: float | None = None
        self._committed = 0.0
        self._rate_since = (time.monotonic(), 0)
        self._registry = CollectorRegistry()
        self._registry.register(self)
        ProcessCollector(registry=self._registry)

    @property
    def lag(self) -> int | None:
        """The offsets still to be read, or None while the brokers do not say."""
        return self._lag(self._ends)

    def _lag(self, ends: PartitionOffsets) -> int | None:
        if time.monotonic() - self._looked > _KNOWN_SECONDS:
            return None
        return sum(max(0, end - self._offsets.get(p, 0)) for p, end in ends.items())

    @property
    def is_ready(self) -> bool:
        """Whether the service has recovered, its loop is turning, and the brokers answer."""
        is_polling = self._polled is not None and time.monotonic() - self._polled < _READY_SECONDS
        return is_polling and self.lag is not None

    def note_connected(self, offsets: PartitionOffsets, ends: PartitionOffsets) -> None:
        self._offsets = offsets
        self.note_ends(ends)
        self._polled = time.monotonic()

    def note_ends(self, ends: PartitionOffsets) -> None:
        self._ends, self._looked = ends, time.monotonic()
        self._goal = self._goal or (time.time(), ends)

    def note_offsets(self, offsets: PartitionOffsets) -> None:
        self._polled, self._offsets = time.monotonic(), offsets
        if self._goal and all(offsets.get(p, 0) >= end for p, end in self._goal[1].items()):
            self.caught_up, self._goal = self._goal[0], None

    def note_poll(self, records: int, decoded: Poll, offsets: PartitionOffsets) -> None:
        self.note_offsets(offsets)
        self.counts["records"] += records
        self.counts["edge_rows"] += decoded.rows
        self.counts["skipped_records"] += decoded.skipped
        since, rows = self._rate_since
        if (now := time.monotonic()) - since >= _RATE_SECONDS:
            self.edges_per_second = (self.counts["edge_rows"] - rows) / (now - since)
            self._rate_since = (now, self.counts["edge_rows"])

    def note_published(self, update: Update) -> None:
        self._committed = time.time()
        self.counts["rejected_records"] += len(update.rejections)
        self.counts["labels_published"] += len(update.labels) + len(update.gone)
        self.events.add_epoch(update.events)
        self.changes.add_epoch(update.changes)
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
            ("lag", "Offsets of the edges topic still to be read; NaN in an outage", self.lag),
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
            (
                "commit_timestamp_seconds",
                "When the last commit was made",
                self._committed,
            ),
        ]
        if self.role:
            gauges += [("leader", "1 while this replica publishes", self.role == "leader")]
        if backups := self._checkpoints.backups:
            counters += [("backup_failures", "Backups that failed", backups.failures)]
            gauges += [
                (
                    "backup_lag_seconds",
                    "How long a backup has been owed",
                    backups.lag,
                ),
                ("backup_timestamp_seconds", "When the last backup ended", backups.written_at or 0),
            ]
        if topics := sorted({locate("", partition)[0] for partition in self._ends} - {""}):
            lags = GaugeMetricFamily("warmcut_topic_lag", "The lag by topic", labels=["topic"])
            for topic in topics:
                lag = self._lag(offsets_in(topic, self._ends))
                lags.add_metric([topic], math.nan if lag is None else lag)
            yield lags
        for name, text, count in counters:
            yield CounterMetricFamily(f"warmcut_{name}", text, count)
        for name, text, value in gauges:
            yield GaugeMetricFamily(
                f"warmcut_{name}", text, math.nan if value is None else value + 0.0
            )
