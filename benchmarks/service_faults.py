"""Kills the service, or cuts its connections, at random moments under load, and audits it.

Weights are small integers, so every sum is exact. The audit compares each pair's weight in the
last checkpoint, each epoch's total, and the rejected topic with the records that were sent.
"""

import argparse
import json
import random
import sys
import threading
import time
from collections import Counter
from itertools import accumulate
from pathlib import Path

from common import header, row
from service_common import bench, wait_until

from warmcut import LiveClustering
from warmcut.streaming.service.kafka.writer import Writer

sys.path.append(str(Path(__file__).parents[1] / "tests/support"))
from proxies import Proxy

PARTITIONS = 3
COMMUNITIES = 8
TRANSACTION_REQUESTS = [0, 24, 25, 26, 28]  # API keys, from Produce to TxnOffsetCommit
INTERVAL = ["--interval", 0.3]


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

    while not done.wait(0.05):
        nodes += 2
        writer.write(
            run.topics.edges, rng.randrange(PARTITIONS), [message() for _ in range(rate // 20)]
        )


def kills(run, count, rng):
    """One kill in four is timed from the start of the process, the others from its recovery."""
    for _ in range(count):
        process = run.serve(*INTERVAL)
        if rng.random() < 0.75:
            before = run.log().count(" reading ")
            wait_until(lambda before=before: run.log().count(" reading ") > before)
        time.sleep(rng.uniform(0, 1.5))
        run.log()
        process.kill()
        process.wait()
    run.serve(*INTERVAL)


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


def audit(run, fault, count):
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
    row(fault, count, len(records), bad.total(), len(epochs), *faults)
    return not any(faults)


def epochs_of(run):
    events = (json.loads(record.value) for record in run.records(run.topics.events))
    return [event for event in events if event["type"] == "epoch"]


def trial(fault, count, rate, seed):
    rng, done = random.Random(seed), threading.Event()
    with bench(PARTITIONS) as run, Proxy(run.broker.settings.bootstrap) as proxy:
        sender = threading.Thread(
            target=load, args=[run, rate, random.Random(seed), done], daemon=True
        )
        sender.start()
        if fault == "kill":
            kills(run, count, rng)
        else:
            cuts(run, proxy, count, rng)
        done.set()
        sender.join()
        ends = {str(p): end for p, end in run.broker.extent(run.topics.edges).end.items()}
        while not any(epoch["edge_offsets"] == ends for epoch in epochs_of(run)):
            run.log()
            time.sleep(0.5)
        run.stop()
        return audit(run, fault, count)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--faults", nargs="+", choices=["kill", "cut"], default=["kill", "cut"])
    parser.add_argument("--count", type=int, default=100)
    parser.add_argument("--rate", type=int, default=500, help="records a second")
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    sent = "Fault", "Count", "Records", "Bad records", "Epochs"
    header(
        *sent,
        "Weight lost",
        "Doubled",
        "Rejections lost",
        "Doubled",
        "Wrong epochs",
        "Wrong labels",
    )
    passed = [trial(fault, options.count, options.rate, options.seed) for fault in options.faults]
    sys.exit(not all(passed))
