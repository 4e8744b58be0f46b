"""The time from a node's first edge to its first label, under one JSON edge a message."""

import json
import threading
import time

import numpy as np
from common import arguments, header, row
from service_common import bench, edge_table

from warmcut.streaming.service.kafka.reader import Reader

NEW_SHARE = 0.05


def first_labels(run, start, seen, count):
    reader = Reader(run.broker)
    reader.seek(run.topics.labels, start)
    while len(seen) < count:
        for records in reader.poll().values():
            for record in records:
                if record.key.startswith(b"new"):
                    seen.setdefault(record.key.decode(), time.time())


def measure(data, nodes, rate, seconds):
    source, target, _ = data.planted(nodes, 50)
    count = rate * seconds
    is_new = np.random.default_rng(0).random(count) < NEW_SHARE
    arriving = np.where(
        is_new, np.char.add("new", np.arange(count).astype(str)), source[:count].astype(str)
    )
    seen = {}
    with bench() as run:
        run.producer.send(edge_table(source[count:], target[count:]))
        run.serve()
        run.last_epoch()
        edges_start = run.producer.ends[0]
        start = run.broker.extent(run.topics.labels).end
        listener = threading.Thread(
            target=first_labels, args=[run, start, seen, is_new.sum()], daemon=True
        )
        listener.start()
        began = time.time()
        run.producer.send(edge_table(arriving, target[:count]), "json", rate)
        achieved = count / (time.time() - began)
        listener.join()
        sent = {
            json.loads(r.value)["source"]: r.timestamp / 1000
            for r in run.records(run.topics.edges)[edges_start:]
        }
        epochs = run.log().count(" epoch ") - 1
    delays = [at - sent[node] for node, at in seen.items()]
    row(
        f"{nodes:,}", f"{achieved:,.0f}", epochs, len(delays), *np.percentile(delays, [50, 99, 100])
    )


if __name__ == "__main__":
    parser = arguments(__doc__)
    parser.add_argument("--nodes", type=int, default=100_000)
    parser.add_argument("--rate", type=int, default=10_000)
    # Long enough for a whole review of a million nodes, and not only for local ones.
    parser.add_argument("--seconds", type=int, default=65)
    options = parser.parse_args()
    header("Nodes", "Edges a second", "Epochs", "New nodes", "Median (s)", "99% (s)", "Longest (s)")
    measure(options.data, options.nodes, options.rate, options.seconds)
