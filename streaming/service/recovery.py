"""Bringing the state and the output topics in line, after a start or a lost connection.

Two sets of offsets matter: those that the graph holds, and those in the last committed progress
record. A crash can leave either ahead. Records that only the topics reflect are applied without
publishing; records that only the graph holds are read again for their rejections.
"""

import time
import uuid
from collections.abc import Callable
from functools import partial

from msgspec.structs import replace

from warmcut.adapters.options import node_text
from warmcut.core.base.errors import InputError, Option
from warmcut.streaming.live import LiveClustering
from warmcut.streaming.service.checkpoints import Checkpoints, ServiceState
from warmcut.streaming.service.errors import ServiceError, TopicsChanged
from warmcut.streaming.service.kafka import source
from warmcut.streaming.service.kafka.broker import Broker
from warmcut.streaming.service.kafka.published import (
    Label,
    ProgressRecord,
    TopicLabels,
    labels_of,
    read_progress,
)
from warmcut.streaming.service.kafka.publisher import Publisher, Update
from warmcut.streaming.service.kafka.reader import Reader
from warmcut.streaming.service.kafka.soundness import retention_of
from warmcut.streaming.service.kafka.start import Extent, PartitionOffsets, offsets_in
from warmcut.streaming.service.kafka.topics import (
    POLICY,
    create_output_topics,
    is_compacted,
    shapes,
)
from warmcut.streaming.service.logs import log
from warmcut.streaming.service.polls import Decoders, RejectionLog, Trials
from warmcut.streaming.service.proof import distance, require_near
from warmcut.streaming.service.records.decoder import Decoder
from warmcut.streaming.service.records.registry import open_registry
from warmcut.streaming.service.records.scope import seen_by
from warmcut.streaming.service.session import Connection
from warmcut.streaming.service.settings import ServiceSettings, Topics

MakePublisher = Callable[[Broker, Topics, str | None], Publisher]
CatchUp = Callable[[ProgressRecord | None, ProgressRecord, Extent], None]

_ONLY_COPY = "%r keeps %s of records, so the state folder is the graph's only copy: see %s"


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
        self._began: PartitionOffsets | None = None  # where a new state did
        self._is_proven = checkpoints.exists() and state.live.stats().rows > 0
        self._trial = Trials(settings, state.position)
        self._rejection_log = RejectionLog(settings)  # a rebuild may have other settings
        self.has_worked = False

    def connect(self, broker: Broker) -> tuple[Connection, TopicLabels]:
        # 1. Catch up, and refuse what does not fit, before disturbing a running instance.
        topic, reader = self._topics.edges, Reader(broker)
        configs = broker.configs(*self._topics.inputs)
        for name, config in configs.items():
            if not (self._settings.backup or self.has_worked) and (limit := retention_of(config)):
                log.warning(_ONLY_COPY, name, limit, Option("backup").flag)
        if self._began is None and not self._checkpoints.exists():
            self._begin(broker)
        published = TopicLabels(broker, reader, self._topics.labels)
        if broker.describe(self._topics.labels):
            published.read()
        last, progress, extent = self._resumed(broker, reader)
        decoder = Decoders(
            self._settings,
            {name: self._decoder(broker, reader, extent, name, c) for name, c in configs.items()},
        )
        if behind := _distance(self._state.position.offsets, progress.offsets):
            log.info("replaying %d offsets that the published labels already reflect", behind)

        def catch_up(last: ProgressRecord | None, ours: ProgressRecord, extent: Extent) -> None:
            if not self._is_proven:
                self._prove(reader, decoder, extent, last, published, configs)
            self._replay(reader, decoder, ours.offsets)

        catch_up(last, progress, extent)
        create_output_topics(broker, self._topics)
        self._await_turn(broker, reader, published, catch_up)
        # 2. Fence. That ends any open transaction, so only now is the last progress record final.
        publisher = self._make_publisher(broker, self._topics, self._settings.group)
        found = shapes(broker, self._topics)
        for name, config in configs.items():
            if name not in found or found[name].policy != config.get(POLICY):
                raise TopicsChanged(f"the topic {name!r} has changed")
        last, progress, extent = self._resumed(broker, reader)
        published.read()
        # 3. Put our name to the topics, with what the labels topic lacks, and a new state on disk.
        publisher.label_offsets = dict(published.ends)
        repairs = self._repairs(last, progress, published)
        # Labels from a checkpoint may be older than the last epoch, and need another.
        settled = progress.settled and not repairs.labels
        progress = replace(progress, labels_topic=published.identity, settled=settled)
        publisher.publish(repairs, progress)
        self.has_worked = self._is_proven = True
        if not self._checkpoints.exists():
            self._checkpoints.save(self._state)
        # 4. Close the distance between the graph and the topics, and take the published labels.
        self._replay(reader, decoder, progress.offsets)
        progress = self._publish_missed_rejections(reader, decoder, publisher, progress)
        if repairs.labels:
            published.read(publisher.label_offsets)
        self._adopt(list(published.by_key().values()), progress)
        edges = source.EdgeSource(broker, reader, topic, progress.offsets, extent.end)
        decoders = decoder, self._previewer(broker)
        return Connection(edges, *decoders, self._trial, publisher, progress, found), published

    def close(self) -> None:
        """The connection has ended."""

    def may_have_had_a_rival(self) -> bool:
        """Whether another instance may have written to the sinks since this was last asked."""
        return False

    def _await_turn(
        self, broker: Broker, reader: Reader, published: TopicLabels, catch_up: CatchUp
    ) -> None:
        """An instance that is no replica takes over at once."""

    def _begin(self, broker: Broker) -> None:
        extent = broker.extent(self._topics.edges)
        position, start_from = self._state.position, self._settings.start_from
        self._began = source.start_offsets(broker, self._topics.edges, start_from)
        position.offsets, position.topic_id = self._began, extent.topic_id
        has_export = len(self._state.live) > 0
        position.whole_topic = not any(self._began.values()) and not has_export
        position.caught_up = time.time()
        if has_export and isinstance(start_from, float):
            position.caught_up = start_from

    def _decoder(
        self, broker: Broker, reader: Reader, extent: Extent, topic: str, config: dict[str, str]
    ) -> Decoder:
        """One that knows what compaction does to the topic, if the graph can survive it."""
        settings, position = self._settings, self._state.position
        learned = position.of(topic, self._topics)
        if not config:
            log.warning("we may not see if %r is compacted, and assume not", topic)
        compacted = is_compacted(config)
        unread_ms = 1000 * (time.time() - (position.caught_up or 0))
        if compacted and len(self._state.live) and unread_ms > int(config["delete.retention.ms"]):
            source.require_deletes(reader, topic, position.offsets, extent, settings.allow_gap)
        is_whole = position.whole_topic and learned.earlier_ids is None and not compacted
        return Decoder(
            settings.inputs[topic].layout,
            seen_by(topic, self._state.live, settings),
            compacted=compacted,
            allow_gap=settings.allow_gap,
            earlier_ids=learned.earlier_ids,
            latest=learned.latest_change if is_whole else None,
            registry=open_registry(settings.registry, broker),
        )

    def _previewer(self, broker: Broker) -> Decoders:
        """One that can read records while the graph is busy. It leaves all checks to the other."""
        empty = LiveClustering(**self._state.live.settings.keywords())
        settings, registry = self._settings, open_registry(self._settings.registry, broker)
        make = partial(Decoder, allow_gap=True, registry=registry)
        inputs = settings.inputs.items()
        by_topic = {name: make(own.layout, seen_by(name, empty, settings)) for name, own in inputs}
        return Decoders(settings, by_topic)

    def _prove(
        self,
        reader: Reader,
        decoder: Decoders,
        extent: Extent,
        last: ProgressRecord | None,
        published: TopicLabels,
        configs: dict[str, dict[str, str]],
    ) -> None:
        """Show that these settings can read the topic, and give the graph that is published."""
        position, labels = self._state.position, list(published.by_key().values())
        for topic in configs:
            for records in reader.between(topic, position.offsets, offsets_in(topic, extent.end)):
                if self._trial.note(decoder.decode(records)):
                    break
        self._trial.require_readable()
        if labels and not self._settings.replace_labels and not self._starts_over(last, extent):
            live = self._state.live
            self._replay(reader, decoder, last.offsets if last else extent.end)
            # Compaction may have left only later records of the edges that the labels are of.
            if any(map(is_compacted, configs.values())) and distance(live, labels, last):
                self._replay(reader, decoder, extent.end)
            require_near(live, labels, last)
        self._is_proven = bool(labels)

    def _starts_over(self, last: ProgressRecord | None, extent: Extent) -> bool:
        """Whether the user has said to use the topic alone, though the labels come from more."""
        if last is None:
            return False
        had_more = not (last.whole_topic and self._state.position.whole_topic)
        is_told = self._settings.start_from == "earliest"
        return not self._is_same_input(last, extent) or (is_told and had_more)

    def _is_same_input(self, last: ProgressRecord, extent: Extent) -> bool:
        is_same = source.is_same_topic(extent, last.topic_id, last.offsets)
        return is_same and last.edges_topic == self._topics.edges

    def _resumed(
        self, broker: Broker, reader: Reader
    ) -> tuple[ProgressRecord | None, ProgressRecord, Extent]:
        """The last progress record, the one to go on with if we may, and the edges' extent."""
        topic, position, live = self._topics.edges, self._state.position, self._state.live
        last = read_progress(broker, reader, self._topics.progress)
        extent = broker.extent(topic)
        source.require_same_topic(topic, extent, position.topic_id, position.offsets)
        is_new = not self._checkpoints.exists()
        start = self._began if is_new and self._began else position.offsets
        ours = ProgressRecord(self._owner, topic, extent.topic_id, start, position.whole_topic)
        if last is None:
            ours = replace(ours, epoch=live.epoch, next_cluster=live.next_cluster)
        else:
            ours = self._following(last, ours, extent)
        needed = {p: min(position.offsets.get(p, 0), ours.offsets.get(p, 0)) for p in extent.end}
        held = source.still_held(topic, extent, needed, self._settings.allow_gap)
        position.offsets = _furthest(position.offsets, held)
        offsets = _furthest(ours.offsets, held)
        return last, replace(ours, offsets=offsets, settled=ours.settled and held == needed), extent

    def _following(
        self, last: ProgressRecord, ours: ProgressRecord, extent: Extent
    ) -> ProgressRecord:
        labels = self._topics.labels
        if self.has_worked and last.owner != self._owner and not self._settings.standby:
            raise ServiceError(f"fenced: another instance has taken over the topic {labels!r}")
        ours = replace(ours, epoch=last.epoch, next_cluster=last.next_cluster)
        ours = replace(ours, edges=last.edges, total_weight=last.total_weight)
        same = self._is_same_input(last, extent)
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

    def _replay(self, reader: Reader, decoder: Decoders, until: PartitionOffsets) -> None:
        position = self._state.position
        for records in reader.between(self._topics.edges, position.offsets, until):
            decoded = decoder.decode(records)
            self._rejection_log.note(decoded)
            decoded.apply_to(self._state.live)
            position.offsets = position.offsets | {r.partition: r.offset + 1 for r in records}
        position.offsets = _furthest(position.offsets, until)

    def _repairs(
        self, last: ProgressRecord | None, progress: ProgressRecord, published: TopicLabels
    ) -> Update:
        """What makes the labels topic whole if it was recreated, cut short or given partitions."""
        known, live = last and last.labels_topic, self._state.live
        if known == published.identity and any(published.ends.values()):
            return Update()
        held, strays, lost = published.by_key(), published.strays(), []
        topic_id, first = published.identity
        was_recreated = (known and known[0] != topic_id) or not any(published.ends.values())
        if live.epoch and len(live) and (was_recreated or any(first.values())):
            own = live.clustering()
            paths = live.paths(own.nodes) if live.settings.hierarchical else None
            labels = labels_of(own.nodes, own.labels, progress.epoch, False, paths)
            lost = [label for label in labels if node_text(label.node).encode() not in held]
        moved = [held[key] for key in dict.fromkeys(k for keys in strays.values() for k in keys)]
        if lost or moved:
            said = "the topic %r has lost %d labels, and has %d in the wrong partition: mending it"
            log.warning(said, self._topics.labels, len(lost), len(moved))
        return Update(lost + moved, strays=strays)

    def _publish_missed_rejections(
        self, reader: Reader, decoder: Decoders, publisher: Publisher, progress: ProgressRecord
    ) -> ProgressRecord:
        held = self._state.position.offsets
        for records in reader.between(self._topics.edges, progress.offsets, held):
            offsets = progress.offsets | {r.partition: r.offset + 1 for r in records}
            progress = replace(
                progress, offsets=offsets, settled=False, edges=None, total_weight=None
            )
            if rejections := decoder.decode(records).rejections:
                publisher.publish(Update(rejections=rejections), progress)
        return replace(progress, offsets=held)

    def _adopt(self, labels: list[Label], progress: ProgressRecord) -> None:
        adopt = partial(
            self._state.live.adopt,
            [label.node for label in labels],
            [label.cluster for label in labels],
            provisional=[label.provisional for label in labels],
            epoch=max(progress.epoch, max((label.epoch for label in labels), default=0)),
            next_cluster=progress.next_cluster,
            settled=progress.settled,
        )
        has_paths = any(label.path for label in labels)
        try:
            adopt(paths=[label.path or [] for label in labels] if has_paths else None)
        except InputError:  # some were mended from an older state, with another tree
            adopt()


def _distance(start: PartitionOffsets, end: PartitionOffsets) -> int:
    return sum(max(0, offset - start.get(p, 0)) for p, offset in end.items())


def _furthest(ours: PartitionOffsets, theirs: PartitionOffsets) -> PartitionOffsets:
    return {p: max(ours.get(p, 0), theirs.get(p, 0)) for p in sorted(ours.keys() | theirs.keys())}
