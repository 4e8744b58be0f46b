"""1M edges read from each database, clustered and written back, and then kept in sync."""

import sys
import tempfile
import time
from contextlib import contextmanager
from pathlib import Path
from unittest.mock import patch

import ladybug
import neo4j
import networkx as nx
import numpy as np
import pyarrow as pa
import redis
from common import arguments, header, row, timed
from scipy.optimize import linear_sum_assignment
from sklearn.metrics import adjusted_rand_score
from sklearn.metrics.cluster import contingency_matrix

import warmcut.ladybug

sys.path.append(str(Path(__file__).parents[1] / "tests/support"))
from database_hosts import FalkorDBHost, FalkorDBServer, LadybugHost, Neo4jHost, Neo4jServer


class FastNeo4jServer(Neo4jServer):
    """With Java's own compiler and collector, which the tests give up for a quick start."""

    def command(self):
        return [part for part in super().command() if not str(part).startswith("-XX")]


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
        timing(neo4j.Session, "execute_read"),
        timing(neo4j.Session, "execute_write"),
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


def load_neo4j(host, nodes, source, target):
    host.run("CREATE CONSTRAINT IF NOT EXISTS FOR (p:Person) REQUIRE p.id IS UNIQUE")
    host.people(range(nodes))
    add_to_neo4j(host, source, target)


def add_to_neo4j(host, source, target):
    query = (
        "UNWIND range(0, size($a) - 1) AS i MATCH (a:Person {id: $a[i]}), (b:Person {id: $b[i]}) "
        "CREATE (a)-[:Knows {weight: 1.0}]->(b)"
    )
    for rows in np.array_split(np.arange(len(source)), len(source) // 50_000 + 1):
        host.run(query, a=source[rows].tolist(), b=target[rows].tolist())


def stored(host, property="cluster"):
    found = sorted(host.stored(property).items())
    return np.array([-1 if label is None else label for _, label in found])


def measure(name, host, load, source, target, truth):
    held_back, k = 1_000, len(set(truth))
    load(host, len(truth), source[held_back:], target[held_back:])
    projection = host.project()
    warm = projection.attach(None, k)  # loads the kernels
    for change in (
        "CREATE (a)-[:Knows]->(:Person {id: -1})",
        "MATCH (b:Person {id: -1}) DETACH DELETE b",
    ):
        host.run(f"MATCH (a:Person {{id: 0}}) {change}")
        warm.sync()
    projection.write("warm_up", k)
    projection.write("warm_up", k)

    def report(work, call):
        with waiting() as spans:
            seconds, done = timed(call)
        ours = done.read_seconds + done.write_seconds - covered(spans)
        stages = done.read_seconds, done.cluster_seconds, done.write_seconds
        quality = adjusted_rand_score(truth, stored(host))
        row(name, work, seconds, *stages, f"{ours / seconds:.0%}", done.written, quality)

    report("write", lambda: projection.write(k=k))
    report("write, no label changed", lambda: projection.write(k=k))
    attached = projection.attach(k=k)
    report("sync, no change", attached.sync)
    host.knows(zip(source[:held_back], target[:held_back], strict=True))
    report("sync, 1,000 created", attached.sync)
    host.run("MATCH (a:Person)-[r:Knows]->() WHERE a.id < 100 DELETE r")
    report("sync, about 1,000 deleted", attached.sync)
    if isinstance(host, Neo4jHost):
        attached = host.project(outbox=True).attach(k=k)
        time.sleep(1)  # until APOC takes up the trigger
        for rows in np.array_split(np.arange(held_back), 3):
            add_to_neo4j(host, target[rows], source[rows])
            attached.sync()
        attached.sync()
        report("outbox, no change", attached.sync)
        add_to_neo4j(host, source[:held_back], target[:held_back])
        report("outbox, 1,000 created", attached.sync)
        host.run("MATCH (a:Person)-[r:Knows]->() WHERE a.id < 200 DELETE r")
        report("outbox, about 1,000 deleted", attached.sync)


def by_warmcut(host):
    host.project().write("warmcut")


def by_the_plain_route(host):
    """A record for each row, NetworkX's Louvain, and UNWIND."""
    graph = nx.Graph()
    query = "MATCH (a:Person)-[r:Knows]->(b:Person) RETURN a.id, b.id, r.weight"
    with host.driver.session() as session:
        for a, b, weight in session.run(query):
            graph.add_edge(a, b, weight=weight + graph.get_edge_data(a, b, {}).get("weight", 0))
    communities = nx.community.louvain_communities(graph, seed=0)
    rows = [[node, label] for label, members in enumerate(communities) for node in members]
    for first in range(0, len(rows), 10_000):
        query = "UNWIND $rows AS row MATCH (p:Person {id: row[0]}) SET p.plain = row[1]"
        host.run(query, rows=rows[first : first + 10_000])


def by_gds(host, property="gds", seeded=False):
    """Project, run Leiden and write. `seeded` starts from the labels in the property."""
    seed = {"seedProperty": property} if seeded else {}
    links = {"Knows": {"orientation": "UNDIRECTED", "properties": "weight"}}
    nodes = {"Person": {"properties": list(seed.values())}}
    host.run("CALL gds.graph.project('g', $nodes, $links)", nodes=nodes, links=links)
    settings = {"writeProperty": property, "relationshipWeightProperty": "weight", "randomSeed": 0}
    host.run("CALL gds.leiden.write('g', $settings)", settings=settings | seed)
    host.run("CALL gds.graph.drop('g')")


def moved(before, after):
    """The share of nodes that changed cluster, under the best renaming of the clusters."""
    shared = contingency_matrix(before, after)
    return 1 - shared[linear_sum_assignment(shared, maximize=True)].sum() / len(before)


def compare_on_neo4j(host, source, target, plain, gds):
    """From nothing to labels in a property, and again after the last 1% of the edges."""
    order = np.random.default_rng(0).permutation(len(source))
    late, early = np.split(order, [len(order) // 100])
    nodes, ends = np.unique([source, target], return_inverse=True)
    source, target = ends.reshape(2, -1)
    load_neo4j(host, len(nodes), source[early], target[early])
    routes = {"warmcut": (by_warmcut, by_warmcut)}
    if gds:
        routes["gds"] = by_gds, by_gds
        routes["gds_seeded"] = (
            lambda host: by_gds(host, "gds_seeded"),
            lambda host: by_gds(host, "gds_seeded", seeded=True),
        )
    first = {}
    for name, (route, _) in routes.items():
        seconds = []
        for _ in range(1 if name == "gds_seeded" else 4):  # the first is for the compilers
            host.run(f"MATCH (p:Person) REMOVE p.{name}")
            seconds.append(timed(lambda route=route: route(host))[0])
        first[name] = float(np.median(seconds[-3:])), stored(host, name)
    add_to_neo4j(host, source[late], target[late])
    graph = host.project().read()
    warmcut.cluster(graph, initial=warmcut.Clustering(first["warmcut"][1], graph))  # its kernels

    def modularity(name):
        return warmcut.Clustering(stored(host, name), graph).modularity

    header(
        "Route", "Seconds", "Again, 1% more edges", "Labels changed", "Nodes moved", "Modularity"
    )
    for name, (_, route) in routes.items():
        (seconds, before), again = first[name], timed(lambda route=route: route(host))[0]
        after = stored(host, name)
        linked = first["warmcut"][1] >= 0
        changes = np.mean(before != after), moved(before[linked], after[linked])
        row(name, seconds, again, *(f"{share:.2%}" for share in changes), modularity(name))
    if plain:
        row("plain", timed(lambda: by_the_plain_route(host))[0], "", "", "", modularity("plain"))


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
    parser.add_argument("--nodes", type=int, default=100_000)
    parser.add_argument("--degree", type=int, default=20)
    parser.add_argument("--only", choices=["ladybug", "falkordb", "neo4j"])
    parser.add_argument("--compare", metavar="GRAPH", help="routes on Neo4j: planted, or a name")
    parser.add_argument("--plain", action="store_true", help="with NetworkX too")
    parser.add_argument("--gds", type=Path, help="a folder with the jars of Graph Data Science")
    options = parser.parse_args()
    graph = options.data.planted(options.nodes, 50, options.degree)
    if options.compare:
        ends = graph[:2]
        if options.compare != "planted":
            edges = options.data.edges(options.compare)
            ends = edges["source"].to_numpy(), edges["target"].to_numpy()
        with FastNeo4jServer("4g", options.gds.glob("*.jar") if options.gds else ()) as server:
            compare_on_neo4j(Neo4jHost(server), *ends, options.plain, options.gds)
        return
    stages = "Reading", "Clustering", "Writing"
    header("Database", "Work", "Seconds", *stages, "In our adapters", "Labels written", "ARI")
    with tempfile.TemporaryDirectory() as folder:
        if options.only in (None, "neo4j"):
            with FastNeo4jServer("2g") as server:
                measure("Neo4j", Neo4jHost(server), load_neo4j, *graph)
        if options.only in (None, "falkordb"):
            with FalkorDBServer(folder) as server:
                measure("FalkorDB", FalkorDBHost(server), load_falkordb, *graph)
        if options.only in (None, "ladybug"):
            host = LadybugHost(Path(folder) / "graph.lbug", memory=1 << 31)
            measure("Ladybug", host, load_ladybug, *graph)
            measure_cypher(host, 50)
            host.close()


if __name__ == "__main__":
    main()
