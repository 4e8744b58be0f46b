"""Making and mending the output topics, and noticing when any topic changes."""

import time
from collections.abc import Callable, Mapping
from typing import NamedTuple

from kafka import errors

from warmcut.streaming.service.errors import TopicsChanged
from warmcut.streaming.service.kafka.broker import Broker
from warmcut.streaming.service.kafka.published import ProgressRecord
from warmcut.streaming.service.kafka.source import is_same_topic
from warmcut.streaming.service.kafka.start import PartitionOffsets
from warmcut.streaming.service.logs import log
from warmcut.streaming.service.settings import Topics

POLICY = "cleanup.policy"
_LOOK_SECONDS = 1.0
_HOUR_MS, _WEEK_MS = str(3_600_000), str(604_800_000)
# A start reads the labels whole, and Kafka compacts no segment that is still being written.
_SHORT_SEGMENTS = {"segment.ms": _HOUR_MS}
# Compaction waits an hour, so that a reader who keeps up sees every epoch whole.
_LABELS_TUNING = _SHORT_SEGMENTS | {"min.compaction.lag.ms": _HOUR_MS}
# Transaction markers stay in a topic as long as tombstones do.
_PROGRESS_TUNING = _SHORT_SEGMENTS | {"delete.retention.ms": _HOUR_MS}
# How clusters refuse a setting that they keep to themselves.
_REFUSALS = (
    errors.InvalidConfigurationError,
    errors.InvalidRequestError,
    errors.PolicyViolationError,
)


def output_policies(topics: Topics) -> dict[str, str]:
    """A broker may compact by default, and would then refuse events, which have no key."""
    compacted = topics.labels, topics.progress
    return {topic: "compact" if topic in compacted else "delete" for topic in topics.outputs}


def is_compacted(config: Mapping[str, str]) -> bool:
    return "compact" in config.get(POLICY, "")


def create_output_topics(broker: Broker, topics: Topics) -> None:
    """Create them, or mend their settings. Their records must be known to be the service's."""
    policies = output_policies(topics)
    tunings = {topics.labels: _LABELS_TUNING, topics.progress: _PROGRESS_TUNING}
    for topic, policy in policies.items():
        partitions = -1 if topic == topics.labels else 1
        try:
            broker.ensure_topic(topic, {POLICY: policy} | tunings.get(topic, {}), partitions)
        except _REFUSALS:
            broker.ensure_topic(topic, {POLICY: policy}, partitions)
    found = broker.configs(*topics.outputs)
    for topic, policy in policies.items():
        _mend(broker, topic, found[topic], policy, tunings.get(topic, {}))


def _mend(
    broker: Broker, topic: str, found: Mapping[str, str], policy: str, tuning: Mapping[str, str]
) -> None:
    """A reader who came first may have had the broker create the topic, with its defaults."""
    if found.get(POLICY, policy) != policy:
        if broker.configure(topic, {POLICY: policy}):
            log.info("set the %s of %r to %s", POLICY, topic, policy)
            broker.configure(topic, tuning)
        else:
            log.warning("%r needs the %s %s, and we may not set it", topic, POLICY, policy)
    elif tuning and found.get("segment.ms") == _WEEK_MS:  # Kafka's default
        broker.configure(topic, _SHORT_SEGMENTS)


class Shape(NamedTuple):
    topic_id: str | None
    partitions: int
    policy: str | None


def shapes(broker: Broker, topics: Topics) -> dict[str, Shape]:
    """What recovery relies on, for each of the service's topics that exists."""
    names = *topics.inputs, *topics.outputs
    described, configs = broker.describe(*names), broker.configs(*names)
    return {name: Shape(*found, configs[name].get(POLICY)) for name, found in described.items()}


def require_same_ids(broker: Broker, topics: Topics, progress: ProgressRecord) -> None:
    """For an epoch, which cannot wait for `watch`: in a new topic, it would not be whole."""
    ids = {name: found[0] for name, found in broker.describe(*topics.inputs, topics.labels).items()}
    labels_id = progress.labels_topic and progress.labels_topic[0]
    edge_ids = (found or None for found in (progress.topic_id or "").split(","))
    if ids != dict(zip(topics.inputs, edge_ids, strict=True)) | {topics.labels: labels_id}:
        raise TopicsChanged(f"the topic {topics.labels!r} or {topics.edges!r} was recreated")


def watch(
    broker: Broker,
    topics: Topics,
    before: Mapping[str, Shape],
    offsets: Callable[[], PartitionOffsets],
    note_ends: Callable[[PartitionOffsets], None],
) -> None:
    """Report the edges topic's ends until the connection closes, and interrupt it on a change.

    This needs a thread of its own: the service's may be waiting to write to a deleted topic.
    """
    topic_id = ",".join(before[topic].topic_id or "" for topic in topics.inputs)
    try:
        while not broker.interruption:
            now = shapes(broker, topics)
            if changed := [name for name in {*before, *now} if before.get(name) != now.get(name)]:
                raise TopicsChanged(f"the topic {changed[0]!r} has changed")
            read, extent = offsets(), broker.extent(topics.edges)
            if not is_same_topic(extent, topic_id, read):
                raise TopicsChanged(f"the topic {topics.edges!r} has changed")
            note_ends(extent.end)
            time.sleep(_LOOK_SECONDS)
    except Exception as error:
        broker.interruption = broker.interruption or error
