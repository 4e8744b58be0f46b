"""The service's loop, for as long as one connection lasts."""

import time
from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass
from functools import partial
from typing import TypeVar

from msgspec.structs import replace

from warmcut.adapters.options import node_text
from warmcut.streaming.amending import amend_epoch
from warmcut.streaming.labels.events import Event
from warmcut.streaming.service.checkpoints import Checkpoints, ServiceState
from warmcut.streaming.service.http.metrics import Monitor
from warmcut.streaming.service.interim import Interim, LabelsByNode
from warmcut.streaming.service.kafka.broker import Broker
from warmcut.streaming.service.kafka.published import Label, ProgressRecord, labels_of
from warmcut.streaming.service.kafka.publisher import Publisher, Update
from warmcut.streaming.service.kafka.reader import Record
from warmcut.streaming.service.kafka.source import EdgeSource
from warmcut.streaming.service.kafka.start import PartitionOffsets
from warmcut.streaming.service.kafka.topics import Shape
from warmcut.streaming.service.logs import log
from warmcut.streaming.service.polls import Decoders, RejectionLog, Trials
from warmcut.streaming.service.records.rejections import Rejection
from warmcut.streaming.service.rehearsal import rehearse
from warmcut.streaming.service.settings import ServiceSettings

T = TypeVar("T")

_ARRIVALS_SECONDS = 0.05
# On a smaller graph, an epoch is over before a transaction would be.
_LARGE_EDGES = 50_000
# Even an idle service commits: that keeps its group's offsets, and shows if it has been fenced.
_HEARTBEAT_SECONDS = 5.0
# More new nodes than this get an epoch at once, which saves publishing each of them twice.
_MOST_ARRIVALS = 20_000
_MOST_REJECTIONS = 500
# While catching up, epochs are at least this far apart, and take at most this share of the time.
_BACKLOG_INTERVAL, _BACKLOG_SHARE = 5.0, 0.1
_HUBS_NAMED = 20
_EPOCH_LINE = (
    "epoch %(epoch)d: %(nodes)d nodes, %(edges)d edges, %(k)d clusters, "
    "modularity %(modularity).3f, %(moved)d nodes moved, %(seconds).2f s"
)


@dataclass(frozen=True)
class Connection:
    source: EdgeSource
    decoder: Decoders
    previewer: Decoders
    trial: Trials
    publisher: Publisher
    progress: ProgressRecord
    shapes: dict[str, Shape]


class Session:
    def __init__(
        self,
        settings: ServiceSettings,
        state: ServiceState,
        connection: Connection,
        published: LabelsByNode,
        monitor: Monitor,
        on_published: Callable[[Update], None],
    ) -> None:
        self._interval = settings.interval
        self._state, self._live = state, state.live
        self._connection, self._source = connection, connection.source
        self._interim = Interim(state.live, connection.source, connection.previewer, published)
        self._progress = connection.progress  # as last published
        self._monitor = monitor
        self._on_published = on_published
        self._rejection_log = RejectionLog(settings)
        self._rejections: list[Rejection] = []
        self._labelled = len(state.live)
        self._epoch_seconds = 0.0
        self._last_epoch = self._last_arrivals = self._last_commit = time.monotonic()
        # What was there at the start gets its epoch as soon as it has been read.
        self._owes_epoch = bool(len(state.live) or state.live.epoch) or self._source.backlog
        self._has_news = self._owes_epoch

    def run(self, broker: Broker, checkpoints: Checkpoints) -> None:
        controls = broker.controls
        while not controls.stop:
            if broker.interruption:
                raise broker.interruption
            self._apply(self._interim.take() or self._source.poll(), self._source.offsets)
            if controls.refilter:
                controls.refilter = False
                self._publish(self._epoch(refilter=True))
            elif self._epoch_is_due():
                self._publish(self._epoch())
            else:
                self._publish_between_epochs()
            checkpoints.save_if_due(self._state, self._unblocked)
        self._publish(Update())

    def _apply(self, records: Sequence[Record], offsets: PartitionOffsets) -> None:
        decoded = self._connection.decoder.decode(records)
        self._connection.trial.note(decoded)
        self._connection.trial.require_readable()
        decoded.apply_to(self._live)
        self._state.position.offsets = offsets
        self._state.position.caught_up = self._monitor.caught_up or self._state.position.caught_up
        self._rejections += decoded.rejections
        self._has_news |= bool(records)
        self._rejection_log.note(decoded)
        self._monitor.note_poll(len(records), decoded, offsets)

    def _epoch_is_due(self) -> bool:
        waited = time.monotonic() - self._last_epoch
        if not self._has_news:
            return False
        if self._source.backlog:
            affordable = self._epoch_seconds / _BACKLOG_SHARE
            return waited >= max(self._interval, _BACKLOG_INTERVAL, affordable)
        return waited >= self._interval or self._owes_epoch or self._is_flooded()

    def _is_flooded(self) -> bool:
        return len(self._live) - self._labelled > _MOST_ARRIVALS

    def _is_large(self) -> bool:
        return self._live.epoch > 0 and self._live.stats().edges >= _LARGE_EDGES

    def _unblocked(self, work: Callable[[], T]) -> T:
        """Do work that keeps the graph busy, and go on giving first labels if they are due."""
        if not self._is_large() or self._source.backlog or self._is_flooded():
            return work()
        self._publish(self._arrivals())
        return self._interim.run(work, self._publish_guesses, self._progress.epoch)

    def _recluster(self, refilter: bool) -> None:
        """An epoch must cover all that has a label, so it goes on to take in what came meanwhile.

        Each pass has less to take in than the last, and only the third keeps first labels waiting.
        """

        def first() -> None:
            if refilter:
                self._live.refilter()
            self._live.recluster()

        def further(records: Sequence[Record], offsets: PartitionOffsets) -> None:
            self._apply(records, offsets)
            amend_epoch(self._live)

        self._unblocked(first)
        if self._interim.is_ahead:
            second = partial(further, self._interim.take(), self._source.offsets)
            self._interim.run(second, self._publish_guesses, self._progress.epoch)
        if self._interim.is_ahead:
            further(self._interim.take(), self._source.offsets)

    def _epoch(self, refilter: bool = False) -> Update:
        began = time.monotonic()
        self._recluster(refilter)
        if self._is_large():
            rehearse(self._live.settings)
        changes = self._live.changes()
        closing = {
            "type": "epoch",
            **asdict(self._live.stats()),
            "changed": len(changes.nodes) + len(changes.gone),
            "hubs": [node_text(node) for node in self._live.hubs()[:_HUBS_NAMED]],
            "edge_offsets": self._state.position.offsets,
            "time": round(time.time(), 3),
            "seconds": round(time.monotonic() - began, 4),
        }
        labels = labels_of(changes.nodes, changes.clusters, self._live.epoch, False, changes.paths)
        self._labelled, self._has_news = len(self._live), False
        self._owes_epoch = self._source.backlog
        rows = self._change_events()
        return Update(labels, changes.gone, events=self._live.events, changes=rows, epoch=closing)

    def _change_events(self) -> list[Event]:
        table, head = self._live.changed_clusters(), {"type": "change", "epoch": self._live.epoch}
        rows = table if self._live.settings.hierarchical else table.drop_columns("level")
        return [head | row for row in rows.to_pylist()]

    def _publish_between_epochs(self) -> None:
        """Publish the first labels of new nodes, unless a backlog would soon overtake them."""
        update, now = Update(), time.monotonic()
        is_due = now - self._last_commit >= _HEARTBEAT_SECONDS
        if not self._source.backlog and now - self._last_arrivals >= _ARRIVALS_SECONDS:
            update = self._arrivals()
            is_due |= bool(update.labels or update.gone or self._rejections)
        if is_due or len(self._rejections) >= _MOST_REJECTIONS:
            self._publish(update)

    def _arrivals(self) -> Update:
        new = self._live.arrivals()
        self._labelled, self._last_arrivals = len(self._live), time.monotonic()
        return Update(
            labels_of(new.nodes, new.clusters, self._live.epoch, True, new.paths), new.gone
        )

    def _publish_guesses(self, labels: list[Label]) -> None:
        """The progress stays as it was, since the graph does not have their records yet."""
        self._connection.publisher.publish(update := Update(labels), self._progress)
        self._on_published(update)

    def _publish(self, update: Update) -> None:
        began = time.monotonic()
        self._interim.reconcile(update)
        update.rejections, self._rejections = self._rejections, []
        # Before the first epoch, asking would cluster a backlog's graph halfway, and in vain.
        stats = self._live.stats() if self._live.epoch else None
        self._progress = replace(
            self._progress,
            offsets=self._state.position.offsets,
            epoch=self._live.epoch,
            next_cluster=self._live.next_cluster,
            settled=not self._live.stale,
            edges=stats.edges if stats else None,
            total_weight=stats.total_weight if stats else None,
        )
        self._connection.publisher.publish(update, self._progress)
        self._last_commit = time.monotonic()
        if update.epoch:
            self._last_epoch = self._last_commit
            self._epoch_seconds = update.epoch["seconds"] + self._last_commit - began
            log.info(_EPOCH_LINE, update.epoch)
        self._on_published(update)
