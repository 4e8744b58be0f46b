"""Whether a cluster is set up to keep the service's promises. Nothing is written to find out."""

from collections.abc import Iterator, Mapping
from typing import Any, Literal, NamedTuple

from warmcut.streaming.service.kafka.broker import Broker
from warmcut.streaming.service.kafka.topics import POLICY, is_compacted, output_policies
from warmcut.streaming.service.settings import Topics

_DAY_MS = 86_400_000
Level = Literal["ok", "warning", "problem"]
_Faults = Iterator[tuple[Level, str]]
_Configs = Mapping[str, Mapping[str, str]]


class Finding(NamedTuple):
    """A problem stops the service or loses data; a warning may do so after the next failure."""

    subject: str
    level: Level
    text: str


def findings(broker: Broker, topics: Topics, group: str, has_backup: bool) -> list[Finding]:
    """At least one each on permissions, retention, compaction and replication."""
    described = broker.metadata(*topics.inputs, *topics.outputs)
    configs = broker.configs(*topics.inputs, *topics.outputs)
    existing = {name: found for name, found in described.items() if found["partitions"]}
    checks = [
        ("permissions", _permissions(broker, topics, group, described), "none is seen to lack"),
        ("retention", _retention(topics, configs, has_backup), "no record is removed by age"),
        ("compaction", _compaction(topics, configs), "each topic has the policy that it needs"),
        ("replication", _replication(existing, configs), "every partition can lose a broker"),
    ]
    return [
        found
        for subject, faults, fine in checks
        for found in [Finding(subject, *each) for each in faults] or [Finding(subject, "ok", fine)]
    ]


def retention_of(config: Mapping[str, str]) -> str:
    """How much a topic keeps, if not all."""
    age, size = (int(config.get(f"retention.{unit}", -1)) for unit in ("ms", "bytes"))
    limits = [f"{age / _DAY_MS:.3g} days"] * (age >= 0) + [f"{size:,} bytes"] * (size >= 0)
    return " or ".join(limits) if "delete" in config.get(POLICY, "") else ""


def _permissions(
    broker: Broker, topics: Topics, group: str, described: Mapping[str, Any]
) -> _Faults:
    needed = {topics.events: {"WRITE"}, topics.rejected: {"WRITE"}}
    needed |= {topic: {"READ"} for topic in topics.inputs}
    for topic, found in described.items():
        wanted = needed.get(topic, {"READ", "WRITE"})
        if found["is_refused"]:
            yield "problem", f"this login may not see the topic {topic!r}"
        elif not found["partitions"]:
            yield "problem" if topic in topics.inputs else "warning", f"{topic!r} does not exist"
        elif lacking := wanted - set(found.get("authorized_operations") or wanted):
            yield "problem", f"this login lacks {' and '.join(sorted(lacking))} on {topic!r}"
    if not broker.may_commit_offsets(group):
        yield "problem", f"this login lacks READ on the group {group!r}"
    if not broker.may_see_transactions(topics.writer):
        yield "problem", f"this login lacks WRITE on the transactional id {topics.writer!r}"


def _retention(topics: Topics, configs: _Configs, has_backup: bool) -> _Faults:
    for topic in topics.inputs:
        if not configs[topic]:
            yield "warning", f"the settings of {topic!r} cannot be seen"
        elif limit := retention_of(configs[topic]):
            rest = "a backup has the rest" if has_backup else "the state folder is the only copy"
            yield "ok" if has_backup else "warning", f"{topic!r} keeps {limit}, and {rest}"


def _compaction(topics: Topics, configs: _Configs) -> _Faults:
    for topic in topics.inputs:
        if is_compacted(configs[topic]):
            yield "ok", f"{topic!r} is compacted, so each record's key must be its edge's id"
    for topic, policy in output_policies(topics).items():
        if (found := configs[topic].get(POLICY, policy)) != policy:
            yield "problem", f"{topic!r} has the {POLICY} {found}, and needs {policy}"


def _replication(described: Mapping[str, Any], configs: _Configs) -> _Faults:
    for topic, found in described.items():
        copies = min(len(partition["replica_nodes"]) for partition in found["partitions"])
        in_step = min(len(partition["isr_nodes"]) for partition in found["partitions"])
        least = int(configs[topic].get("min.insync.replicas", 0))
        counts = f"{topic!r} has {in_step} of {copies} copies in step, and writes need {least or 1}"
        has_leaders = all(partition["leader_id"] >= 0 for partition in found["partitions"])
        if not has_leaders or in_step < min(least, copies):
            yield "problem", counts
        elif copies == 1:
            yield "warning", f"{topic!r} is on one broker only"
        elif in_step <= max(least, 1) or in_step < copies or least == 1:
            yield "warning", counts
        if configs[topic].get("unclean.leader.election.enable") == "true":
            yield "warning", f"{topic!r} may elect a leader that lacks committed records"
