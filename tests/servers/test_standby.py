"""Replicas with --standby, as processes that are killed, frozen and stopped."""

import json
import signal
from contextlib import ExitStack
from http.client import HTTPConnection

import pytest
from brokers import PATIENCE, clique, eventually, groups
from servers import HOST, free_port

from warmcut.core.base.errors import InputError
from warmcut.streaming.service.errors import ServiceError
from warmcut.streaming.service.follower import Follower
from warmcut.streaming.service.records.layout import Layout


class Replica:
    def __init__(self, stream, stack, name):
        self.stream, self.stack, self.name, self.port = stream, stack, name, free_port()

    def start(self):
        flags = ["--standby", "--state", self.stream.folder / self.name, "--http-port", self.port]
        self.process = self.stack.enter_context(self.stream.process(*map(str, flags)))
        self.stack.callback(self.process.send_signal, signal.SIGCONT)
        return self

    def get(self, path):
        assert self.process.poll() is None, self.stream.log()
        connection = HTTPConnection(HOST, self.port, timeout=PATIENCE)
        try:
            connection.request("GET", path)
            return connection.getresponse().read().decode()
        except ConnectionError:
            return "{}"
        finally:
            connection.close()

    def becomes(self, role):
        wanted = {"role": role, "ready": True}.items()
        eventually(lambda: wanted <= json.loads(self.get("/status")).items(), f"a {role}")
        assert f"\nwarmcut_leader {float(role == 'leader')}\n" in self.get("/metrics")
        assert f">{role}<" in self.get("/")
        return self

    def answers(self, labels):
        for node, label in labels.items():
            wanted = {"node": node, "cluster": label["cluster"]}.items()
            eventually(
                lambda n=node, w=wanted: w <= json.loads(self.get(f"/label?node={n}")).items()
            )


class Cliques:
    """One more clique and one bad record at each step, and an audit of all that was published."""

    def __init__(self, stream):
        self.stream, self.sent, self.ids = stream.create(partitions=2), [], {}

    def send(self):
        self.sent.append(nodes := {f"{len(self.sent)}-{n}" for n in range(6)})
        self.stream.send(clique(nodes), 0)
        self.stream.send([b"no edge"], 1)
        return self

    def audit(self):
        epoch = self.stream.caught_up()
        labels = self.stream.labels(epoch)
        assert epoch["total_weight"] == 15 * len(self.sent)
        assert groups(labels) == self.sent
        ids = {node: label["cluster"] for node, label in labels.items()}
        assert self.ids.items() <= ids.items()
        assert self.stream.rejected() == [(1, offset) for offset in range(len(self.sent))]
        numbers = [each["epoch"] for each in self.stream.epochs()]
        assert numbers == list(range(1, len(numbers) + 1))
        self.ids = ids
        return labels

    def owners(self):
        return len(
            {record["owner"] for record in self.stream.messages(self.stream.topics.progress)}
        )


class Sink:
    def __init__(self):
        self.labels, self.calls = {}, 0

    def write(self, labels):
        self.labels |= labels
        self.calls += 1

    def close(self):
        pass


def test_the_leader_is_frozen_then_killed_then_stopped(stream):
    cliques = Cliques(stream).send()
    with ExitStack() as stack:
        first = Replica(stream, stack, "first").start().becomes("leader")
        second = Replica(stream, stack, "second").start().becomes("standby")
        second.answers(cliques.send().audit())
        assert cliques.owners() == 1

        cliques.send()
        first.process.send_signal(signal.SIGSTOP)
        cliques.send().audit()
        second.becomes("leader")
        first.process.send_signal(signal.SIGCONT)
        first.becomes("standby").answers(cliques.send().audit())
        assert stream.log().count("elected: ") == 2

        cliques.send()
        second.process.kill()
        second.process.wait()
        second.start()
        cliques.send().audit()
        # Neither has led since it joined, so either may have been elected.
        if json.loads(first.get("/status"))["role"] != "leader":
            first, second = second, first
        first.becomes("leader")
        second.becomes("standby")

        cliques.send()
        first.process.terminate()
        assert first.process.wait(PATIENCE) == 0
        # It has left the group itself, so nobody waits for its session to end.
        (group,) = stream.admin.describe_groups([stream.topics.writer]).values()
        assert len(group["members"]) == 1
        second.becomes("leader").answers(cliques.send().audit())
        assert stream.log().count("elected: ") == 4


def test_only_the_leader_writes_to_a_database(stream):
    cliques, sinks = Cliques(stream).send(), [Sink(), Sink()]
    with Follower(sinks[0]) as first, Follower(sinks[1]) as second:
        leader = stream.serve(followers=[first], standby=True)
        cliques.audit()
        eventually(lambda: sinks[0].labels == cliques.ids)
        # As a deposed leader might have done, just before it returned as a replica.
        sinks[0].labels["0-0"] = 99
        stream.serve(followers=[second], standby=True, state=stream.folder / "other").ready()
        cliques.send().audit()
        eventually(lambda: sinks[0].labels == cliques.ids)
        assert not sinks[1].calls

        leader.stop()
        calls = sinks[0].calls
        cliques.send().audit()
        eventually(lambda: sinks[1].labels == cliques.ids)
        assert sinks[0].calls == calls


@pytest.mark.parametrize("is_first", [False, True])
def test_a_replica_that_reads_another_graph_exits(stream, is_first):
    """Also if it has stood by since before there was anything to compare with."""
    cliques = Cliques(stream)
    stream.serve(standby=True).ready()
    if not is_first:
        cliques.send().audit()
    swapped = Layout(fields={"target": "source"})
    wrong = stream.serve(standby=True, state=stream.folder / "other", layout=swapped)
    if is_first:
        wrong.ready()
        cliques.send()
    assert isinstance(error := wrong.failure(), ServiceError)
    assert "far from the published one" in str(error)
    assert not (stream.folder / "other" / "checkpoint").exists()
    cliques.send().audit()
    assert cliques.owners() == 1


def test_the_first_replica_takes_over_from_an_instance_without_the_flag(stream):
    cliques, single = Cliques(stream).send(), stream.serve()
    cliques.audit()
    stream.serve(standby=True, state=stream.folder / "other")
    assert "fenced" in str(single.failure())
    cliques.send().audit()


def test_replicas_cannot_each_begin_at_their_own_time(stream):
    with pytest.raises(InputError, match="each replica another graph"):
        stream.serve(standby=True, start_from="latest")
