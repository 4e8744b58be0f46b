"""Bringing the state and the output topics in line, after a start or a lost connection.

Two sets of offsets matter: those that the graph holds, and those in the last committed progress
record. A crash can leave either ahead. Records that only the topics reflect are applied without
publishing; records that only the graph holds are read again for their rejections.
"""

import uuid
from collections.abc import Callable

from msgspec.structs import replace

from warmcut.core.base.errors import Option
from warmcut.streaming.service.checkpoints import Checkpoints, Position, ServiceState
from warmcut.streaming.service.errors import ServiceError
from warmcut.streaming.service.kafka import source
from warmcut.streaming.service.kafka.broker import Broker
from warmcut.streaming.service.kafka.published import (
    ProgressRecord,
    TopicLabels,
    labels_of,
    read_progress,
)
from warmcut.streaming.service.kafka.publisher import Publisher, Update, create_output_topics
from warmcut.streaming.service.kafka.reader import Reader
from warmcut.streaming.service.kafka.start import Extent, PartitionOffsets
from warmcut.streaming.service.logs import log
from warmcut.streaming.service.records.decoder import Decoder
from warmcut.streaming.service.records.rejections import RejectionLog
from warmcut.streaming.service.session import Connection
from warmcut.streaming.service.settings import ServiceSettings, Topics

MakePublisher = Callable[[Broker, Topics, str | None], Publisher]


class Recovery:
    def __init__(
        self,
        settings: ServiceSettings,
        state: ServiceState,
        checkpoints: Checkpoints,
        make_publisher: MakePublisher,
    ) -> None:
        self._settings = settings
        self._topics = settings.topics
        self._state = state
        self._checkpoints = checkpoints
        self._make_publisher = make_publisher
        self._owner = uuid.uuid4().hex
        self.has_published = False

    def connect(self, broker: Broker) -> tuple[Connection, TopicLabels]:
        # 1. Refuse what does not fit before disturbing an instance that may be running.
        extent, reader = broker.extent(self._topics.edges), Reader(broker)
        if not self._checkpoints.exists():
            self._state.position = self._first_position(broker, extent)
        create_output_topics(broker, self._topics)
        self._resumed(broker, reader)
        # 2. Fence. That ends any open transaction, so only now is the last progress record final.
        publisher = self._make_publisher(broker, self._topics, self._settings.group)
        progress = self._resumed(broker, reader)
        # 3. Put our name to the topics, and a new state's starting point on disk.
        publisher.publish(Update(), progress)
        self.has_published = True
        if not self._checkpoints.exists():
            self._checkpoints.save(self._state)
        # 4. Close the distance between the graph and the topics, and take the published labels.
        self._replay(reader, progress.offsets)
        progress = self._publish_missed_rejections(reader, publisher, progress)
        published = TopicLabels(broker, reader, self._topics.labels)
        published.read()
        publisher.label_offsets = dict(published.ends)
        self._adopt(published, publisher, progress)
        edges = source.EdgeSource(broker, reader, self._topics.edges, progress.offsets)
        return Connection(edges, publisher, progress), published

    def _first_position(self, broker: Broker, extent: Extent) -> Position:
        offsets = source.start_offsets(broker, self._topics.edges, self._settings.start_from)
        whole_topic = not any(offsets.values()) and not len(self._state.live)
        return Position(offsets, extent.topic_id, whole_topic)

    def _resumed(self, broker: Broker, reader: Reader) -> ProgressRecord:
        """The progress record with which this instance goes on, if it may."""
        topic, position, live = self._topics.edges, self._state.position, self._state.live
        last = read_progress(broker, reader, self._topics.progress)
        extent = broker.extent(topic)
        source.require_same_topic(topic, extent, position.topic_id, position.offsets)
        ours = ProgressRecord(
            self._owner, topic, extent.topic_id, position.offsets, position.whole_topic
        )
        if last is None:
            ours = replace(ours, epoch=live.epoch, next_cluster=live.next_cluster)
        else:
            ours = self._following(last, ours, extent)
        needed = {p: min(position.offsets.get(p, 0), ours.offsets.get(p, 0)) for p in extent.end}
        held = source.still_held(topic, extent, needed, self._settings.allow_gap)
        position.offsets = _furthest(position.offsets, held)
        offsets = _furthest(ours.offsets, held)
        return replace(ours, offsets=offsets, settled=ours.settled and held == needed)

    def _following(
        self, last: ProgressRecord, ours: ProgressRecord, extent: Extent
    ) -> ProgressRecord:
        labels = self._topics.labels
        if self.has_published and last.owner != self._owner:
            raise ServiceError(f"fenced: another instance has taken over the topic {labels!r}")
        ours = replace(ours, epoch=last.epoch, next_cluster=last.next_cluster)
        same = last.edges_topic == ours.edges_topic
        same = same and source.is_same_topic(extent, last.topic_id, last.offsets)
        is_new = not self._checkpoints.exists()
        told = is_new and self._settings.start_from is not None
        if not same and not told:
            raise ServiceError(
                f"the labels in {labels!r} come from the topic {last.edges_topic!r} up to offsets "
                f"{last.offsets}; {ours.edges_topic!r} is another topic, or was recreated. ",
                *("Choose another ", Option("labels_topic"), ". "),
                *source.REBUILD,
            )
        if is_new and not last.whole_topic and not told:
            raise ServiceError(
                f"the labels in {labels!r} come from a graph that began with ",
                *(source.START_FROM, " or ", Option("initial"), ". Give them again, or "),
                *(Option("start_from", "earliest"), " to use the topic alone"),
            )
        if is_new:
            return replace(ours, offsets=_furthest(ours.offsets, last.offsets if same else {}))
        return replace(ours, offsets=last.offsets, settled=last.settled)

    def _replay(self, reader: Reader, until: PartitionOffsets) -> None:
        live, position = self._state.live, self._state.position
        decoder = Decoder(self._settings.layout, live)
        rejection_log = RejectionLog(self._settings.layout)  # a rebuild may have other settings
        if behind := sum(max(0, until[p] - position.offsets[p]) for p in until):
            log.info("replaying %d offsets that the published labels already reflect", behind)
        for records in reader.between(self._topics.edges, position.offsets, until):
            decoded = decoder.decode(records)
            rejection_log.note(records, decoded.rejections)
            for batch in decoded.batches:
                live.apply(batch)
            position.offsets = position.offsets | {r.partition: r.offset + 1 for r in records}
        position.offsets = _furthest(position.offsets, until)

    def _publish_missed_rejections(
        self, reader: Reader, publisher: Publisher, progress: ProgressRecord
    ) -> ProgressRecord:
        held = self._state.position.offsets
        decoder = Decoder(self._settings.layout, self._state.live)
        for records in reader.between(self._topics.edges, progress.offsets, held):
            offsets = progress.offsets | {r.partition: r.offset + 1 for r in records}
            progress = replace(progress, offsets=offsets, settled=False)
            if rejections := decoder.decode(records).rejections:
                publisher.publish(Update(rejections=rejections), progress)
        return replace(progress, offsets=held)

    def _adopt(
        self, published: TopicLabels, publisher: Publisher, progress: ProgressRecord
    ) -> None:
        live = self._state.live
        labels = list(published.by_key.values())
        if not any(published.ends.values()) and live.epoch and len(live):
            log.warning("the topic %r is empty: publishing every label again", self._topics.labels)
            own = live.clustering()
            labels = labels_of(own.nodes, own.labels, progress.epoch, provisional=False)
            publisher.publish(Update(labels), progress)
        live.adopt(
            [label.node for label in labels],
            [label.cluster for label in labels],
            provisional=[label.provisional for label in labels],
            epoch=max(progress.epoch, max((label.epoch for label in labels), default=0)),
            next_cluster=progress.next_cluster,
            settled=progress.settled,
        )


def _furthest(ours: PartitionOffsets, theirs: PartitionOffsets) -> PartitionOffsets:
    return {p: max(ours.get(p, 0), theirs.get(p, 0)) for p in sorted(ours.keys() | theirs.keys())}
