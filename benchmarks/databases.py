"""1M edges read from each database, clustered and written back, and then kept in sync."""

import sys
import tempfile
import time
from contextlib import contextmanager
from pathlib import Path
from unittest.mock import patch

import ladybug
import numpy as np
import pyarrow as pa
import redis
from common import arguments, header, row, timed
from sklearn.metrics import adjusted_rand_score

import warmcut.ladybug

sys.path.append(str(Path(__file__).parents[1] / "tests/support"))
from database_hosts import FalkorDBHost, FalkorDBServer, LadybugHost


@contextmanager
def waiting():
    """Collects the spans of time that calls into the databases' clients take."""
    spans = []

    def timing(owner, name):
        call = getattr(owner, name)

        def timed_call(*args, **options):
            began = time.perf_counter()
            result = call(*args, **options)
            spans.append((began, time.perf_counter()))
            return result

        return patch.object(owner, name, timed_call)

    with (
        timing(ladybug.Connection, "execute"),
        timing(ladybug.QueryResult, "get_as_arrow"),
        timing(redis.Redis, "_execute_command"),
    ):
        yield spans


def covered(spans):
    """The length of their union, as pages overlap."""
    total = reached = 0
    for began, ended in sorted(spans):
        total += max(ended - max(began, reached), 0)
        reached = max(reached, ended)
    return total


def load_ladybug(host, nodes, source, target):
    host.run("COPY Person(id) FROM $rows", rows=pa.table({"id": np.arange(nodes)}))
    host.run(
        "COPY Knows(weight) FROM $rows",
        rows=pa.table([source, target, np.ones(len(source))], ["a", "b", "weight"]),
    )


def load_falkordb(host, nodes, source, target):
    """Each node's ID is its key here, which makes loading quick."""
    host.run("UNWIND range(0, $last) AS id CREATE (:Person {id: id})", last=nodes - 1)
    query = (
        "UNWIND range(0, size($a) - 1) AS i WITH $a[i] AS x, $b[i] AS y MATCH (a) WHERE id(a) = x "
        "WITH a, y MATCH (b) WHERE id(b) = y CREATE (a)-[:Knows {weight: 1.0}]->(b)"
    )
    for rows in np.array_split(np.argsort(source), len(source) // 50_000 + 1):
        host.run(query, a=source[rows].tolist(), b=target[rows].tolist())
    host.run("CREATE INDEX FOR (p:Person) ON (p.id)")
    while host.run("CALL db.indexes() YIELD status") != [["OPERATIONAL"]]:
        time.sleep(0.1)


def measure(name, host, load, source, target, truth):
    held_back, k = 1_000, len(set(truth))
    load(host, len(truth), source[held_back:], target[held_back:])
    projection = host.project()
    projection.attach(None, k).sync()  # loads the kernels
    projection.stats(k)

    def report(work, call):
        with waiting() as spans:
            seconds, done = timed(call)
        ours = done.read_seconds + done.write_seconds - covered(spans)
        stored = host.stored()
        labels = [-1 if stored[node] is None else stored[node] for node in range(len(truth))]
        stages = done.read_seconds, done.cluster_seconds, done.write_seconds
        quality = adjusted_rand_score(truth, labels)
        row(name, work, seconds, *stages, f"{ours / seconds:.0%}", done.written, quality)

    report("write", lambda: projection.write(k=k))
    report("write, no label changed", lambda: projection.write(k=k))
    attached = projection.attach(k=k)
    report("sync, no change", attached.sync)
    host.knows(zip(source[:held_back], target[:held_back], strict=True))
    report("sync, 1,000 created", attached.sync)
    host.run("MATCH (a:Person)-[r:Knows]->() WHERE a.id < 100 DELETE r")
    report("sync, about 1,000 deleted", attached.sync)


def measure_cypher(host, k):
    warmcut.ladybug.register(host.connection)
    header("Ladybug, from Cypher", "Seconds")
    cluster = f"UNWIND warmcut_cluster('Knows', {k}) AS row RETURN count(*)"
    for work, query in {
        "warmcut_stats": f"RETURN warmcut_stats('Knows', {k})",
        "the same again, warm": f"RETURN warmcut_stats('Knows', {k})",
        "warmcut_label of every node": (
            "MATCH (p:Person) RETURN max(warmcut_label('Knows', 'Person', p.id))"
        ),
        "warmcut_cluster, warm": cluster,
        "warmcut_similar": "RETURN warmcut_similar('Knows', 'Person', 500, 10)",
    }.items():
        row(work, timed(lambda query=query: host.run(query))[0])


def main():
    parser = arguments(__doc__)
    parser.add_argument("--nodes", type=int, default=100_000, help="with ten edges each")
    parser.add_argument("--only", choices=["ladybug", "falkordb"])
    options = parser.parse_args()
    graph = options.data.planted(options.nodes, 50)
    stages = "Reading", "Clustering", "Writing"
    header("Database", "Work", "Seconds", *stages, "In our adapters", "Labels written", "ARI")
    with tempfile.TemporaryDirectory() as folder:
        if options.only != "ladybug":
            with FalkorDBServer(folder) as server:
                measure("FalkorDB", FalkorDBHost(server), load_falkordb, *graph)
        if options.only != "falkordb":
            host = LadybugHost(Path(folder) / "graph.lbug", memory=1 << 31)
            measure("Ladybug", host, load_ladybug, *graph)
            measure_cypher(host, 50)
            host.close()


if __name__ == "__main__":
    main()
