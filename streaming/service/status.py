"""What a state folder, a backup and a deployment's topics hold, read without disturbing them."""

import tempfile
import time
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import msgspec
import numpy as np
from kafka.errors import AuthorizationError

from warmcut.adapters.graph import Graph
from warmcut.adapters.results.clustering import Clustering
from warmcut.core.base.errors import InputError, Option
from warmcut.streaming.live import LiveClustering
from warmcut.streaming.service.backups import BackupFolder
from warmcut.streaming.service.checkpoints import CHECKPOINT, REFUSAL, Position
from warmcut.streaming.service.kafka.broker import Broker
from warmcut.streaming.service.kafka.published import (
    ProgressRecord,
    TopicLabels,
    decode_progress,
    last_record,
)
from warmcut.streaming.service.kafka.reader import Reader
from warmcut.streaming.service.kafka.soundness import Finding, Level, findings
from warmcut.streaming.service.kafka.source import is_same_topic
from warmcut.streaming.service.kafka.start import Extent
from warmcut.streaming.service.settings import Topics
from warmcut.streaming.snapshot import Snapshot

# A running service commits every few seconds, also when it is idle.
_SILENT_SECONDS = 60


@dataclass(frozen=True)
class Saved:
    """A checkpoint."""

    name: str
    live: LiveClustering
    topics: Topics
    position: Position

    @classmethod
    def read(cls, path: Path, name: str) -> Self:
        snapshot = Snapshot.read(path)
        if "position" not in snapshot.metadata:
            raise InputError(f"{name} is a saved live graph, but no checkpoint of the service")
        settings, position = (snapshot.metadata[part] for part in ("settings", "position"))
        topics = Topics(settings["edges-topic"], settings["labels-topic"])
        live = LiveClustering.restore(snapshot)
        return cls(name, live, topics, msgspec.convert(position, Position, str_keys=True))

    @classmethod
    def fetch(cls, folder: BackupFolder) -> Self | None:
        with tempfile.TemporaryDirectory() as scratch:
            name = folder.fetch(path := Path(scratch, CHECKPOINT))
            return cls.read(path, name) if name else None

    def facts(self) -> dict[str, Any]:
        stats = self.live.stats()
        return {
            "name": self.name,
            "edges_topic": self.topics.edges,
            "labels_topic": self.topics.labels,
            "offsets": self.position.offsets,
            "caught_up": _iso(self.position.caught_up),
            **{name: getattr(stats, name) for name in ("epoch", "nodes", "edges", "total_weight")},
            "clusters": stats.k,
            "settings": {name: v for name, v in self.live.settings.keywords().items() if v},
        }

    def finding(self, subject: str, extent: Extent) -> Finding:
        """Whether the edges topic can bring it up to date."""
        offsets = self.position.offsets
        if not is_same_topic(extent, self.position.topic_id, offsets):
            return Finding(subject, "problem", "it was read from another edges topic")
        if any(offsets.get(partition, 0) < first for partition, first in extent.first.items()):
            return Finding(subject, "problem", "the edges topic has lost records that it needs")
        return Finding(subject, "ok", "the edges topic has all later records")


@dataclass(frozen=True)
class Published:
    """A deployment's last commit."""

    progress: ProgressRecord
    time: float

    @classmethod
    def read(cls, broker: Broker, topic: str) -> Self | None:
        last = last_record(broker, Reader(broker), topic)
        return cls(decode_progress(last, topic), last.timestamp / 1000) if last else None

    def facts(self, extent: Extent | None) -> dict[str, Any]:
        offsets = self.progress.offsets
        lag = extent and sum(max(0, end - offsets.get(p, 0)) for p, end in extent.end.items())
        names = "edges_topic", "offsets", "epoch", "edges", "total_weight"
        facts = {name: getattr(self.progress, name) for name in names}
        return facts | {"lag": lag, "last_commit": _iso(self.time)}

    def finding(self) -> Finding:
        age = max(0, time.time() - self.time)
        level: Level = "ok" if age < _SILENT_SECONDS else "warning"
        return Finding("service", level, f"its last commit was {age:,.0f} s ago")


class Status:
    """Gathers `facts` and `findings` from each place that is read, in the order of the methods."""

    def __init__(self, topics: Topics) -> None:
        self._topics = topics
        self._saved: dict[str, Saved] = {}
        self._broker: Broker | None = None
        self.facts: dict[str, dict[str, Any]] = {}
        self.findings: list[Finding] = []

    def read_state(self, folder: Path, is_all: bool, names_labels: bool) -> None:
        """If that `is_all` there is to read, it must have a checkpoint."""
        if (path := folder / CHECKPOINT).exists():
            self._hold("state", saved := Saved.read(path, str(path)))
            labels = (saved.topics if names_labels else self._topics).labels
            self._topics = Topics(saved.topics.edges, labels)
        elif is_all:
            raise InputError(f"there is no checkpoint in {folder}")
        else:
            self.findings.append(Finding("state", "warning", f"{folder} has no checkpoint"))
        if (folder / REFUSAL).exists():
            refused = "two rows shared a key, so the service refuses to start"
            self.findings.append(Finding("state", "problem", refused))

    def read_backup(self, uri: str) -> None:
        if saved := Saved.fetch(BackupFolder(uri, self._topics.labels)):
            self._hold("backup", saved)
        else:
            lacking = f"there is no whole copy for {self._topics.labels!r}"
            self.findings.append(Finding("backup", "problem", lacking))

    def read_cluster(self, broker: Broker, group: str | None) -> None:
        self._broker, topics, published, extent = broker, self._topics, None, None
        # What may not be read is among the findings.
        with suppress(AuthorizationError):
            if published := Published.read(broker, topics.progress):
                topics = Topics(published.progress.edges_topic, topics.labels)
            if len(broker.describe(*topics.inputs)) == len(topics.inputs):
                extent = broker.extent(topics.edges)
        if published:
            self.facts["published"] = published.facts(extent)
        nothing = Finding("service", "warning", f"no commit to {topics.labels!r} is seen")
        self.findings.append(published.finding() if published else nothing)
        if extent:
            self.findings += [saved.finding(name, extent) for name, saved in self._saved.items()]
        self.findings += findings(broker, topics, group or topics.writer, "backup" in self._saved)

    def graph(self) -> Graph:
        return self._live().graph()

    def labels(self) -> Clustering:
        if not self._broker:
            return self._live().clustering()
        held = TopicLabels(self._broker, Reader(self._broker), self._topics.labels)
        held.read()
        labels = list(held.by_key().values())
        clusters = np.array([label.cluster for label in labels], np.int64)
        return Clustering(clusters, nodes=[label.node for label in labels])

    def _hold(self, name: str, saved: Saved) -> None:
        self._saved[name], self.facts[name] = saved, saved.facts()

    def _live(self) -> LiveClustering:
        if not self._saved:
            needs = "this export needs a checkpoint, from ", Option("state"), " or "
            raise InputError(*needs, Option("backup"))
        return next(iter(self._saved.values())).live


def _iso(moment: float | None) -> str | None:
    return time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(moment)) if moment else None
