"""Writes the files in this folder. See README.md."""

import base64
import json
import pickle
import shutil
import tempfile
from datetime import date, datetime
from decimal import Decimal
from itertools import combinations
from pathlib import Path
from uuid import UUID

import numpy as np
from brokers import Stream, clique
from database_hosts import FalkorDBHost, FalkorDBServer, LadybugHost
from stored import FOLDER, clusters, contents, go_on, measures
from streams import cliques

from warmcut import LiveClustering
from warmcut.streaming.service.local_broker import LocalBroker
from warmcut.streaming.service.settings import Topics

GROUPS = range(6), range(10, 16), range(20, 26)


def record(name, value):
    (FOLDER / f"{name}.json").write_text(json.dumps(value, separators=(",", ":")) + "\n")


def describe(name):
    live = LiveClustering.load(FOLDER / f"{name}.warmcut")
    told = {"contents": contents(live), "measures": measures(live), "clusters": clusters(live)}
    told["measures"]["features"] = [round(value, 6) for value in told["measures"]["features"]]
    record(name, told | {"later": list(go_on(live))})


def lived(live, ids=None, weighted=False):
    """Two epochs, a cluster and many ids that have gone, and then provisional labels."""
    rng = np.random.default_rng(0)

    def add(source, target, time):
        count = len(source)
        weight = rng.uniform(0.5, 2, count) if weighted else None
        edges = ids and [ids(number) if number % 4 else None for number in range(count)]
        live.add_edges(source, target, weight, time + rng.integers(-3, 9, count), edges)

    add(*cliques(range(30, 38), *GROUPS), 100)
    live.add_edges([99] * 18, [*GROUPS[0], *GROUPS[1], *GROUPS[2]], 0.25, 105)
    live.add_edges([77, 5, 15, 60], [0, 10, 20, 60], 0.5, 106)
    live.recluster()
    live.changes()
    live.remove_edges(*cliques(range(30, 38)))
    for first in 1000, 1050, 1100:
        passing = list(range(first, first + 50, 2)), list(range(first + 1, first + 50, 2))
        live.add_edges(*passing, time=107)
        live.remove_edges(*passing)
    add(*cliques(*GROUPS, range(40, 45)), 110)
    live.recluster()
    live.add_edges([50, 0], [12, 1], time=[118, 10])
    live.arrivals()
    live.add_edges([51], [22], time=119)
    live.remove_edges([700], [701])
    return live


def live_graphs():
    yield "empty", LiveClustering()
    early = LiveClustering(2)
    early.add_edges(*cliques("abcd", "wxyz"))
    yield "before_first_epoch", early
    yield "plain", lived(LiveClustering())
    yield "k", lived(LiveClustering(4, seed=-7), weighted=True)
    yield "window", lived(LiveClustering(window=20, resolution=1.5), weighted=True)
    yield "edge_ids", lived(LiveClustering(repeats="last"), ids=int)
    texts = lived(LiveClustering(window=30, text_ids=True), ids="e{}".format, weighted=True)
    texts.add_edges(["1", "é", "a:b"], ["é", "ü", "12"], time=119)
    yield "text_ids", texts
    typed = {"source_type": "user", "target_type": "item"}
    yield "typed", lived(LiveClustering(**typed, ignore_nodes=[("user", 77), "item:3"]))
    yield "hubs", lived(LiveClustering(ignore_nodes=[77, "nobody"], max_degree=12))
    objects = [b"\xff", 0.1, (1, (None, 2**80)), frozenset("ab"), 2**70, date(2020, 1, 2)]
    objects += [datetime(2020, 1, 2, 3), Decimal("1.5"), UUID(int=5), "text", 1]
    mixed = lived(LiveClustering(ignore_nodes=[0.1]), ids=lambda number: UUID(int=number))
    mixed.add_edges(*cliques(objects))
    yield "object_ids", mixed


def service(address, folder):
    """`earlier.checkpoint` is what a crash would have left: the topics are ahead of it."""
    stream = Stream(address, folder)
    stream.topics = Topics("follows", "communities")
    options = {"text_ids": True, "window": 1000, "ignore_nodes": ["77"], "max_degree": 50}
    gone = clique(range(30, 38), time=1, op="delete")
    stream.create().send([*(clique(nodes, time=1) for nodes in (range(30, 38), *GROUPS)), b"bad"])
    for name, news in [
        ("earlier", [gone, clique(range(40, 45), time=2)]),
        ("last", [clique("abcdef", time=3), {"source": 77, "target": 0, "time": 3}]),
    ]:
        running = stream.serve(LiveClustering(**options))
        stream.epoch(edge_offsets={"0": len(stream.records("follows"))})
        stream.send(news)
        stream.epoch(edge_offsets={"0": len(stream.records("follows"))})
        running.stop()
        shutil.copy(folder / "state/checkpoint", FOLDER / f"{name}.checkpoint")
    topics = [f"communities{part}" for part in ("", ".events", ".rejected", ".progress")]
    records = {
        topic: [
            [part and base64.b64encode(part).decode() for part in (each.key, each.value)]
            for each in stream.records(topic)
        ]
        for topic in ["follows", *topics]
    }
    record("service", {"records": records, "labels": stream.labels(), "epoch": stream.epochs()[-1]})
    stream.close()


def database(name, host):
    host.people(range(20, 27))
    host.knows(combinations(range(20, 27), 2))
    attached = host.two_cliques().project().attach("community", resolution=1.25, seed=3)
    host.run("MATCH (p:Person) WHERE p.id >= 20 DETACH DELETE p")
    epoch = attached.sync().epoch
    attached.save(FOLDER / f"{name}.sync")
    record(name, {"epoch": epoch, "labels": sorted(host.stored("community").items())})


if __name__ == "__main__":
    for name, live in live_graphs():
        grid = np.arange(6, dtype=np.int16).reshape(2, 3)
        own = {"offsets": {"edges": [5]}}, {"grid": grid, "no.rows": np.empty((0, 2))}
        live.snapshot(*own if name == "plain" else ()).write(FOLDER / f"{name}.warmcut")
        describe(name)
        if name == "hubs":
            (FOLDER / "hubs.pickle").write_bytes(pickle.dumps(live))
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "broker").mkdir()
        with LocalBroker(Path(folder, "broker")) as broker:
            service(broker.address, Path(folder))
        database("ladybug", LadybugHost())
        with FalkorDBServer(folder) as server:
            host = FalkorDBHost(server)
            host.graph = server.client.select_graph("people")
            database("falkordb", host)
