"""Three brokers, of which one at a time is dead or frozen.

The service's requests never time out here, and it must not lose patience either: so it can only go
on by following the cluster. `benchmarks/service_failover.py` measures how soon it does.
"""

from contextlib import closing

import pytest
from brokers import Stream, clique, groups
from servers import Kafka

PATIENT = {"request_timeout_ms": 500_000, "delivery_timeout_ms": 600_000}


@pytest.fixture(scope="module")
def cluster():
    with Kafka(brokers=3) as cluster:
        yield cluster


class Cliques:
    """Sends one more clique at each step, through brokers that are up."""

    def __init__(self, stream, cluster):
        self.stream, self.cluster, self.sent = stream, cluster, []
        stream.create(partitions=3).create(stream.topics.labels, partitions=3)

    def step(self):
        stream = self.stream
        stream.address = ",".join(broker.address for broker in self.cluster.settle())
        stream.connect()
        self.sent.append(nodes := {f"{len(self.sent)}-{n}" for n in range(6)})
        for partition in range(3):
            stream.send([clique(nodes)[partition::3]], partition)
        epoch = stream.caught_up()
        assert epoch["total_weight"] == 15 * len(self.sent)
        assert groups(stream.labels(epoch)) == self.sent
        numbers = [each["epoch"] for each in stream.epochs()]
        assert numbers == list(range(1, len(numbers) + 1))


def test_each_broker_freezes_in_turn(cluster, tmp_path, caplog):
    with closing(Stream(cluster.address, tmp_path)) as stream:
        cliques = Cliques(stream, cluster)
        stream.serve(options=PATIENT)
        cliques.step()
        for broker in cluster.brokers:
            broker.freeze()
            cliques.step()
            broker.thaw()
            cliques.step()
        assert "no answer from the broker" not in caplog.text


@pytest.mark.parametrize(("fail", "mend"), [("kill", "start"), ("freeze", "thaw")])
def test_a_start_while_a_broker_is_away_which_returns_as_leader(
    cluster, tmp_path, caplog, fail, mend
):
    with closing(Stream(cluster.address, tmp_path)) as stream:
        cliques, (first, second, _) = Cliques(stream, cluster), cluster.brokers
        getattr(first, fail)()
        stream.serve(options=PATIENT)
        cliques.step()
        getattr(first, mend)()
        cluster.settle()
        cluster.prefer_leaders()
        second.kill()
        cliques.step()
        second.start()
        cliques.step()
        assert "no answer from the broker" not in caplog.text
