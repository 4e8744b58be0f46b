"""Kills the service and its brokers, or cuts its connections, at random moments, and audits it.

Weights are small integers, so every sum is exact. The audit compares each pair's weight in the
last checkpoint, each epoch's total, and the rejected topic with the records that were sent.
"""

import argparse
import json
import multiprocessing
import os
import random
import signal
import sys
import threading
import time
from collections import Counter
from contextlib import ExitStack, contextmanager
from itertools import accumulate
from multiprocessing.connection import wait
from pathlib import Path

from common import header, row
from kafka.errors import KafkaError
from service_common import bench, wait_until
from service_forked import serve

from warmcut import LiveClustering
from warmcut.streaming.service.kafka.broker import on_thread
from warmcut.streaming.service.kafka.writer import Writer

sys.path.append(str(Path(__file__).parents[1] / "tests/support"))
from proxies import Proxy

PARTITIONS = 3
COMMUNITIES = 8
TRANSACTION_REQUESTS = [0, 24, 25, 26, 28]  # API keys, from Produce to TxnOffsetCommit
INTERVAL = ["--interval", 0.1]


def load(run, rate, rng, done):
    """Send edges among a growing set of nodes, with one bad record in fifty."""
    writer, nodes = Writer(run.broker), 100

    def message():
        source = rng.randrange(nodes)
        target = rng.randrange(nodes // COMMUNITIES) * COMMUNITIES + source % COMMUNITIES
        weight = -1 if rng.random() < 0.02 else rng.randint(1, 9)
        edge = {
            "source": source,
            "target": target + COMMUNITIES * (target == source),
            "weight": weight,
        }
        return None, json.dumps(edge).encode()

    while not done.wait(0.2):
        nodes += rng.random() < 0.3
        messages = [message() for _ in range(rate // 5)]
        try:
            writer.write(run.topics.edges, rng.randrange(PARTITIONS), messages)
        except KafkaError:  # the audit goes by what the topic holds
            writer = Writer(run.broker)


class Kills:
    """Kills several services on one cluster, each in its own loop, since a start mostly waits."""

    def __init__(self, count, minutes):
        os.environ["PYTHONPATH"] = str(Path(__file__).parent)
        self._forks = multiprocessing.get_context("forkserver")
        self._forks.set_forkserver_preload(["service_forked"])
        self._count, self._until = count, time.monotonic() + 60 * minutes
        self._lock = threading.Lock()  # multiprocessing's table of children is not thread-safe
        self.of_services, self.of_brokers, self.exits, self.is_over = 0, 0, 0, False

    def brokers(self, cluster, count, rng):
        """One at a time, spread over the kills of the service."""

        def await_share(share):
            wait_until(lambda: self.of_services >= share * self._count or self._is_late())

        while self.of_brokers < count and not self._is_late():
            await_share(0.8 * self.of_brokers / count)
            (broker := rng.choice(cluster.brokers)).kill()
            self.of_brokers += 1
            time.sleep(rng.uniform(0, 4))
            broker.start()
            cluster.settle()
        await_share(1)

    def _is_late(self):
        return self.is_over or time.monotonic() > self._until

    def service(self, run, rng):
        """A third each: during recovery, soon after it, and soon after an epoch."""
        log, recovery = run.folder / "forked.log", 1.0
        while not self.is_over:
            log.write_text("")
            process = self._forks.Process(target=serve, args=[run.arguments(*INTERVAL), log])
            process.daemon = True
            with self._lock:
                process.start()
            began, sign = time.monotonic(), rng.choice(["", " reading ", " epoch "])
            while sign not in log.read_text() and not wait([process.sentinel], 0.02):
                pass
            if sign == " reading ":
                recovery = min(time.monotonic() - began, 3)
            time.sleep(rng.uniform(0, 0.5 if sign else recovery))
            with self._lock:
                process.kill()
                process.join()
                self.of_services += process.exitcode == -signal.SIGKILL
            if process.exitcode != -signal.SIGKILL:
                print(f"The service ended by itself:\n{log.read_text()}", file=sys.stderr)
                self.exits += 1
            print(self.of_services, self.of_brokers, end="\r", file=sys.stderr)


def cuts(run, proxy, count, rng):
    """Half of the cuts lose the answer to a request that the broker has carried out."""
    run.serve(*INTERVAL, address=proxy.address)
    wait_until(lambda: " epoch " in run.log())
    for _ in range(count):
        time.sleep(rng.uniform(0, 0.6))
        if rng.random() < 0.5:
            proxy.drop_answer_to = rng.choice(TRANSACTION_REQUESTS)
            wait_until(lambda: run.log() and proxy.drop_answer_to is None)
        proxy.is_down = True
        proxy.cut()
        time.sleep(rng.uniform(0, 0.3))
        proxy.is_down = False


def audit(run):
    sent, bad, running = Counter(), Counter(), [[0] for _ in range(PARTITIONS)]
    records = run.records(run.topics.edges)
    for record in records:
        edge = json.loads(record.value)
        running[record.partition].append(max(edge["weight"], 0))
        if edge["weight"] < 0:
            bad[record.partition, record.offset] += 1
        else:
            sent[frozenset([edge["source"], edge["target"]])] += edge["weight"]
    live = LiveClustering.load(run.folder / "state" / "checkpoint")
    pairs = live.graph().to_arrow().to_pylist()
    held = Counter({frozenset([p["source"], p["target"]]): int(p["weight"]) for p in pairs})
    rejections = (json.loads(record.value) for record in run.records(run.topics.rejected))
    rejected = Counter((r["partition"], r["offset"]) for r in rejections)
    totals = [list(accumulate(weights)) for weights in running]
    epochs = epochs_of(run)
    wrong_epochs = sum(
        epoch["epoch"] != number
        or epoch["total_weight"]
        != sum(totals[int(p)][at] for p, at in epoch["edge_offsets"].items())
        for number, epoch in enumerate(epochs, 1)
    )
    labels = {
        (label := json.loads(r.value))["node"]: label["cluster"]
        for r in run.records(run.topics.labels)
    }
    wrong_labels = len(labels.items() ^ live.clustering().to_dict().items())
    faults = [(sent - held).total(), (held - sent).total(), (bad - rejected).total()]
    faults += [(rejected - bad).total(), wrong_epochs, wrong_labels]
    return len(records), bad.total(), len(epochs), *faults


def epochs_of(run):
    events = (json.loads(record.value) for record in run.records(run.topics.events))
    return [event for event in events if event["type"] == "epoch"]


@contextmanager
def loaded(runs, rate, rng):
    """Send edges meanwhile. Then let each service catch up, and stop it."""
    done = threading.Event()
    senders = [in_thread(load, run, rate, random.Random(rng.random()), done) for run in runs]
    yield
    done.set()
    for run, sender in zip(runs, senders, strict=True):
        sender.result()
        ends = {str(p): end for p, end in run.broker.extent(run.topics.edges).end.items()}
        while not any(epoch["edge_offsets"] == ends for epoch in epochs_of(run)):
            run.log()
            time.sleep(0.5)
        run.stop()


def in_thread(work, *arguments):
    return on_thread(lambda: work(*arguments))


def report(faults, runs, exits=0):
    totals = [sum(column) for column in zip(*map(audit, runs), strict=True)]
    row(faults, *totals, exits)
    return not any([*totals[3:], exits])


def kill_trial(options, rng):
    with bench(PARTITIONS, brokers=3) as first, ExitStack() as stack:
        runs = [first, *(stack.enter_context(first.another()) for _ in range(options.services - 1))]
        kills = Kills(options.count, options.minutes)
        with loaded(runs, options.rate, rng):
            loops = [in_thread(kills.service, run, random.Random(rng.random())) for run in runs]
            try:
                kills.brokers(first.cluster, options.brokers if first.cluster else 0, rng)
            finally:
                kills.is_over = True
            for run, loop in zip(runs, loops, strict=True):
                loop.result()
                run.serve(*INTERVAL)
        faults = f"{kills.of_services:,} kills of a service, {kills.of_brokers} of a broker"
        return report(faults, runs, kills.exits)


def cut_trial(options, rng):
    with bench(PARTITIONS) as run, Proxy(run.broker.settings.bootstrap) as proxy:
        with loaded([run], options.rate, rng):
            cuts(run, proxy, options.count, rng)
        return report(f"{options.count:,} cut connections", [run])


if __name__ == "__main__":
    trials = {"kill": kill_trial, "cut": cut_trial}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--faults", nargs="+", choices=trials, default=list(trials))
    parser.add_argument("--count", type=int, default=100)
    parser.add_argument("--brokers", type=int, default=5, help="kills of brokers")
    parser.add_argument("--services", type=int, default=4, help="that are killed side by side")
    parser.add_argument("--minutes", type=float, default=120, help="after which kills end")
    parser.add_argument("--rate", type=int, default=40, help="records a second, for each service")
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    sent = "Faults", "Records", "Bad records", "Epochs", "Weight lost", "Doubled"
    header(*sent, "Rejections lost", "Doubled", "Wrong epochs", "Wrong labels", "Exits")
    passed = [trials[fault](options, random.Random(options.seed)) for fault in options.faults]
    sys.exit(not all(passed))
