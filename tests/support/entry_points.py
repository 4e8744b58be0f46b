"""Every way to give warmcut a graph, behind one signature: rows and options in, an Outcome out.

A row is a dict with source, target and weight, and perhaps id and op.
"""

import csv
import math
from collections import Counter, defaultdict
from typing import NamedTuple

import dask.dataframe as dd
import igraph
import networkx as nx
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from database_hosts import FalkorDBHost, LadybugHost
from distributed import Client

import warmcut

METHOD_OPTIONS = "k", "resolution", "min_cluster_size", "seed"


class Outcome(NamedTuple):
    labels: dict  # of the nodes that have edges
    total_weight: float
    modularity: float
    pairs: dict | None = None  # where the entry point shows its graph

    @classmethod
    def of(cls, result, name=lambda node: node):
        labels = {name(node): label for node, label in result.to_dict().items() if label >= 0}
        nodes, matrix = result.graph.nodes, result.graph.to_scipy().todok()
        pairs = {frozenset([name(nodes[i]), name(nodes[j])]): w for (i, j), w in matrix.items()}
        return cls(labels, result.graph.total_weight, result.modularity, pairs)

    @classmethod
    def of_epoch(cls, labels, epoch):
        """From rows of labels, and the event that closes their epoch."""
        nodes = [(row["type"], row["id"]) if "type" in row else row["node"] for row in labels]
        held = {n: row["cluster"] for n, row in zip(nodes, labels, strict=True)}
        linked = {node: cluster for node, cluster in held.items() if cluster >= 0}
        return cls(linked, epoch["total_weight"], epoch["modularity"])

    def groups(self):
        members = defaultdict(set)
        for node, label in self.labels.items():
            members[label].add(node)
        return set(map(frozenset, members.values()))


def types_in(options):
    if options.get("bipartite"):
        return "source", "target"
    return options.get("source_type"), options.get("target_type")


def ends(row, options):
    pairs = zip(types_in(options), (row["source"], row["target"]), strict=True)
    return [node if kind is None else (kind, node) for kind, node in pairs]


def _untyped(options):
    """The options for a host whose nodes carry their types themselves."""
    return {name: value for name, value in options.items() if not name.endswith(("type", "tite"))}


def table(request, rows, options):
    return Outcome.of(warmcut.cluster(pa.Table.from_pylist(rows), **options))


def pandas(request, rows, options):
    return Outcome.of(warmcut.cluster(pd.DataFrame(rows), **options))


def csv_file(request, rows, options):
    path = request.getfixturevalue("tmp_path") / "edges.csv"
    with open(path, "w", newline="") as file:
        writer = csv.DictWriter(file, rows[0])
        writer.writeheader()
        writer.writerows(rows)
    return Outcome.of(warmcut.cluster(path, **options))


def parquet_file(request, rows, options):
    path = request.getfixturevalue("tmp_path") / "edges.parquet"
    pq.write_table(pa.Table.from_pylist(rows), path)
    return Outcome.of(warmcut.cluster(path, **options))


def networkx(request, rows, options):
    graph = nx.MultiGraph()
    graph.add_weighted_edges_from((*ends(row, options), row["weight"]) for row in rows)
    return Outcome.of(warmcut.cluster(graph, **_untyped(options)))


def igraph_(request, rows, options):
    edges = [(*ends(row, options), row["weight"]) for row in rows]
    graph = igraph.Graph.TupleList(edges, weights=True)
    return Outcome.of(warmcut.cluster(graph, **_untyped(options)))


def dask(request, rows, options):
    request.getfixturevalue("dask_client")
    result = warmcut.cluster(dd.from_pandas(pd.DataFrame(rows), npartitions=2), **options)
    labels = {node: label for node, label in result.to_dict().items() if label >= 0}
    return Outcome(labels, result.totals.volume.sum() / 2, result.modularity)


def live(request, rows, options):
    clustering = warmcut.LiveClustering(**options)
    columns = {name: [row[name] for row in rows] for name in rows[0]}
    clustering.apply(clustering.batch(**columns))
    return Outcome.of(clustering.recluster())


def from_graph(request, rows, options):
    clustering = warmcut.LiveClustering.from_graph(pa.Table.from_pylist(rows), **options)
    return Outcome.of(clustering.clustering())


def replay(request, rows, options):
    timed = pa.Table.from_pylist([row | {"time": 0} for row in rows])
    history, events = warmcut.replay(timed, **options)
    return Outcome.of_epoch(history.to_pylist(), events[-1])


def topic(request, rows, options):
    clustering = warmcut.LiveClustering(text_ids=True, **options)
    stream = request.getfixturevalue("stream")
    stream.create().send([rows])
    stream.serve(clustering)
    epoch = stream.epoch(edge_offsets={"0": 1})
    for rejected in stream.messages(stream.topics.rejected):
        raise warmcut.InputError(rejected["reason"])
    labels = [
        label | {"node": tuple(label["node"])} if isinstance(label["node"], list) else label
        for label in stream.labels(epoch).values()
    ]
    return Outcome.of_epoch(labels, epoch)


def ladybug(request, rows, options):
    host = LadybugHost()
    request.addfinalizer(host.close)
    source, target = _tables(options)
    for name in {source, target}:
        host.run(f"CREATE NODE TABLE `{name}`(id INT64 PRIMARY KEY)")
    host.run(f"CREATE REL TABLE Edge(FROM `{source}` TO `{target}`, weight DOUBLE)")
    return _from_database(host, rows, options)


def falkordb(request, rows, options):
    host = FalkorDBHost(request.getfixturevalue("falkordb_server"))
    return _from_database(host, rows, options, label=_tables(options))


def attach(request, rows, options):
    host = FalkorDBHost(request.getfixturevalue("falkordb_server"))
    return _from_database(host, rows, options, attached=True, label=_tables(options))


def _tables(options):
    return [kind or "Node" for kind in types_in(options)]


def _from_database(host, rows, options, attached=False, **selection):
    _fill(host, rows, options)
    reading = _untyped(options)
    method = {name: reading.pop(name) for name in METHOD_OPTIONS if name in reading}
    projection = host.project("Edge", **selection, **reading)
    if attached:
        result = projection.attach(None, **method).live.clustering()
    else:
        result = projection.stream(**method)
    return Outcome.of(result, lambda node: node[1] if node[0] == "Node" else node)


def _fill(host, rows, options):
    """A query may reorder its rows, so each repeat of a pair waits for the next query."""
    source, target = _tables(options)
    nodes = {(source, row["source"]) for row in rows} | {(target, row["target"]) for row in rows}
    for name in {source, target}:
        ids = sorted(node for kind, node in nodes if kind == name)
        host.run(f"UNWIND $ids AS id CREATE (:`{name}` {{id: id}})", ids=ids)
    seen, rounds = Counter(), defaultdict(list)
    for row in rows:
        pair = frozenset(ends(row, options))
        seen[pair] += 1
        # No parameter can be infinite or NaN, but a quotient can.
        weight = float(row["weight"])
        over, under = (weight, 1.0) if math.isfinite(weight) else (float(weight > 0), 0.0)
        rounds[seen[pair]].append({"a": row["source"], "b": row["target"], "x": over, "y": under})
    for batch in rounds.values():
        host.run(
            "UNWIND $rows AS r WITH r.a AS s, r.b AS t, r.x / r.y AS w "
            f"MATCH (a:`{source}` {{id: s}}), (b:`{target}` {{id: t}}) "
            "CREATE (a)-[:Edge {weight: w}]->(b)",
            rows=batch,
        )


@pytest.fixture(scope="module")
def dask_client():
    where = {"host": "127.0.0.1", "protocol": "tcp", "dashboard_address": "127.0.0.1:0"}
    where["scheduler_kwargs"] = {"dashboard": False}
    with Client(processes=False, n_workers=2, threads_per_worker=1, **where) as client:
        yield client
