import json
import re
import subprocess
import sys
from contextlib import suppress
from itertools import combinations
from subprocess import PIPE

import numpy as np
import pyarrow as pa
import pytest
from click.testing import CliRunner
from database_hosts import LadybugHost
from synthetic import blocks

from warmcut import InputError
from warmcut.cli import main
from warmcut.ladybug import project, register
from warmcut.ladybug.tables import quote

pytest_plugins = ["database_hosts"]

TRIANGLES = [*combinations(range(3), 2), *combinations(range(3, 6), 2), (2, 3)]


def shop(lady):
    """Users 0 and 1 buy items 2 and 3, and the other way round; user 0 also buys from a stall."""
    lady.run("CREATE NODE TABLE Item(id INT64 PRIMARY KEY)")
    lady.run("CREATE NODE TABLE Stall(name STRING PRIMARY KEY)")
    lady.run("CREATE REL TABLE Buys(FROM Person TO Item, FROM Person TO Stall)")
    lady.people(range(4))
    lady.run("UNWIND range(0, 3) AS i CREATE (:Item {id: i})")
    lady.run("MATCH (p:Person), (i:Item) WHERE (p.id < 2) <> (i.id < 2) CREATE (p)-[:Buys]->(i)")
    lady.run("MATCH (p:Person {id: 0}) CREATE (p)-[:Buys]->(:Stall {name: '0'})")
    return lady.project("Buys")


def test_tables_whose_keys_overlap_stay_apart(lady):
    projection = shop(lady)
    labels = projection.stream(2).to_dict()
    assert labels["Person", 0] == labels["Item", 2] == labels["Stall", "0"] != labels["Item", 0]
    projection.attach(k=2)
    people, items = lady.stored(), dict(lady.run("MATCH (i:Item) RETURN i.id, i.cluster"))
    assert people[0] == items[2] != people[2] == items[0]
    assert lady.run("MATCH (s:Stall) RETURN s.cluster") == [[people[0]]]


@pytest.mark.parametrize(
    ("kind", "key"),
    [
        ("STRING", "'é\\'' + CAST(i AS STRING)"),
        ("SERIAL", None),
        ("INT8", "i - 3"),
        ("UINT64", "CAST('1844674407370955161' + CAST(i AS STRING) AS UINT64)"),
        ("INT128", "CAST('99999999999999999999' + CAST(i AS STRING) AS INT128)"),
        ("DOUBLE", "i / 1e9"),
        ("DATE", "date('2020-01-01') + i"),
        ("UUID", "gen_random_uuid()"),
    ],
)
def test_any_type_of_key(lady, kind, key):
    lady.run(f"CREATE NODE TABLE N(key {kind} PRIMARY KEY, i INT64)")
    lady.run("CREATE REL TABLE R(FROM N TO N)")
    lady.run(f"UNWIND range(0, 5) AS i CREATE (:N {{i: i{f', key: {key}' if key else ''}}})")
    for a, b in TRIANGLES:
        lady.run(f"MATCH (a:N {{i: {a}}}), (b:N {{i: {b}}}) CREATE (a)-[:R]->(b)")
    attached = lady.project("R").attach()
    labels = [label for (label,) in lady.run("MATCH (n:N) RETURN n.cluster ORDER BY n.i")]
    assert labels in ([0, 0, 0, 1, 1, 1], [1, 1, 1, 0, 0, 0])
    assert attached.sync().written == 0
    if kind != "DOUBLE":
        register(lady.connection, attached)
        asked = lady.run("MATCH (n:N) RETURN warmcut_label('R', 'N', n.key) ORDER BY n.i")
        assert asked == [[label] for label in labels]


@pytest.mark.parametrize("name", ["a b", "x`y", "it's \\ {0} $changes: é", "order", "n; // \n"])
def test_odd_names_are_only_names(lady, name):
    table, relationship, key, weight, property = (f"{name}{end}" for end in ("", *"rkwp"))
    t, r, k, w, p = map(quote, (table, relationship, key, weight, property))
    lady.run(f"CREATE NODE TABLE {t}({k} INT64 PRIMARY KEY)")
    lady.run(f"CREATE REL TABLE {r}(FROM {t} TO {t}, {w} INT32)")
    lady.run(f"CREATE (:{t} {{{k}: 1}})-[:{r} {{{w}: 3}}]->(:{t} {{{k}: 2}})")
    projection = lady.project(relationship, weight=weight)
    assert projection.write(property).total_weight == 3
    assert lady.run(f"MATCH (n:{t}) RETURN n.{p}") == [[0], [0]]
    assert projection.attach(property).live.clustering().nodes == [(table, 1), (table, 2)]


def test_names_ignore_case_as_ladybug_does(lady):
    lady.two_cliques().project().write("Cluster")
    assert lady.project("KNOWS", weight="Weight").write("cLUSTER").written == 0
    with pytest.raises(InputError, match="key"):
        lady.project().write("ID")


def test_the_schema_may_change_between_syncs(lady):
    attached = lady.two_cliques().project().attach()
    before = lady.stored()
    lady.run("ALTER TABLE Person DROP cluster")
    lady.run("ALTER TABLE Person ADD age INT64 DEFAULT 40")
    assert attached.sync().written == 10
    assert (lady.stored(), set(lady.stored("age").values())) == (before, {40})

    lady.run("CREATE NODE TABLE Club(name STRING PRIMARY KEY)")
    lady.run("ALTER TABLE Knows ADD FROM Person TO Club")
    lady.run("MATCH (p:Person {id: 9}) CREATE (p)-[:Knows]->(:Club {name: 'chess'})")
    assert attached.sync().written == 1
    assert lady.run("MATCH (c:Club) RETURN c.cluster") == [[before[9]]]


def test_a_weight_must_be_a_number_and_a_connection_a_connection(lady):
    lady.run("ALTER TABLE Knows ADD note STRING")
    with pytest.raises(InputError, match="has the type STRING"):
        lady.project(weight="note").read()
    with pytest.raises(InputError, match="not a Database"):
        project(lady.database, "Knows")


def test_a_run_joins_the_users_transaction(lady):
    projection = lady.two_cliques().project()
    projection.write()
    before = lady.stored()
    lady.run("BEGIN TRANSACTION")
    lady.people([11])
    lady.knows([(11, 9), (10, 8)])
    projection.write()
    assert lady.groups() == [[0, 1, 2, 3, 4], [5, 6, 7, 8, 9, 10, 11]]
    lady.run("ROLLBACK")
    assert lady.stored() == before


def test_cypher_clusters_a_table_and_follows_its_changes(lady):
    register(lady.two_cliques().connection)
    register(lady.connection)
    query = "UNWIND warmcut_cluster('Knows', NULL) AS row RETURN row.node, row.cluster"
    before = dict(lady.run(query))
    assert before["0"] == before["4"] != before["5"] == before["9"]
    assert before["10"] is None
    lady.knows([(10, 9)])
    assert dict(lady.run(query)) == before | {"10": before["9"]}

    lady.run("ALTER TABLE Person ADD cluster INT64")
    lady.run("MATCH (p:Person) SET p.cluster = warmcut_label('knows', label(p), p.id)")
    assert lady.groups() == [[0, 1, 2, 3, 4], [5, 6, 7, 8, 9, 10]]
    assert lady.run("RETURN warmcut_label('Knows', 'Person', 99)") == [[None]]

    query = "UNWIND warmcut_cluster('Knows', $k) AS row RETURN count(DISTINCT row.cluster)"
    assert [lady.run(query, k=k) for k in (3, 2)] == [[[3]], [[2]]]


def test_cypher_finds_similar_nodes(lady):
    register(lady.two_cliques().connection)
    query = "UNWIND warmcut_similar('Knows', 'PERSON', $id, 3) AS s RETURN s.type, s.node"
    with pytest.raises(RuntimeError, match="call warmcut_stats first"):
        lady.run(query, id=0)
    figures = {"nodes": 11, "edges": 21, "k": 2, "modularity": pytest.approx(20 / 21 - 1 / 2)}
    assert lady.run("RETURN warmcut_stats('Knows', 2)") == [[figures]]
    found = lady.run(query, id=0)
    assert len(found) == 3
    assert all(kind == "Person" and node in "1234" for kind, node in found)
    assert lady.run(query, id=10) == lady.run(query, id=99) == []


def test_cypher_can_cluster_while_its_query_holds_every_worker(lady):
    register(lady.two_cliques().connection)
    lady.run("CREATE NODE TABLE Row(id INT64 PRIMARY KEY)")
    lady.run("COPY Row FROM $rows", rows=pa.table({"id": np.arange(300_000)}))
    query = "MATCH (r:Row) WHERE r.id % 100000 = 2 RETURN warmcut_stats('Knows', r.id % 10).k"
    assert lady.run(query) == [[2]] * 3


def test_cypher_answers_from_an_attachment(lady):
    attached = lady.two_cliques().project().attach(None)
    register(lady.connection, attached)
    lady.knows([(10, 9)])
    query = "RETURN warmcut_label('Knows', 'Person', $id)"
    assert lady.run(query, id=10) == [[None]]
    attached.sync()
    assert lady.run(query, id=10) == lady.run(query, id=9) != [[None]]
    with pytest.raises(RuntimeError, match="another k"):
        lady.run("RETURN warmcut_cluster('Knows', 5)")


def test_the_commands(tmp_path):
    host, state = LadybugHost(tmp_path / "db"), str(tmp_path / "state")
    host.two_cliques().close()

    def run(mode, *flags):
        return CliRunner().invoke(main, ["ladybug", mode, host.path, "Knows", *flags])

    lines = run("stream", "-k", "2").stdout.replace('"', "").splitlines()
    assert (lines[0], lines[-1]) == ("node,cluster,type,id", "Person:10,-1,Person,10")
    assert json.loads(run("estimate").stdout)["relationships"] == 21
    assert json.loads(run("stats", "-k", "2", "--method", "exact").stdout)["largest"] == 5
    assert json.loads(run("write", "--property", "community").stdout)["written"] == 10
    assert json.loads(run("sync", "--state", state).stdout)["written"] == 10
    host.open()
    assert host.groups("community") == host.groups() == [[0, 1, 2, 3, 4], [5, 6, 7, 8, 9]]
    host.knows([(10, 0)])
    host.close()
    assert json.loads(run("sync", "--state", state).stdout)["written"] == 1
    assert "made with k=None, not 3" in run("sync", "--state", state, "-k", "3").stderr
    assert "would replace the edges" in run("stream", "-o", host.path).stderr
    assert "--max-degree must be" in run("stats", "--max-degree", "0").stderr
    merged = run("sync", "--state", f"{state}2", "--min-cluster-size", "7", "--no-weight")
    assert json.loads(merged.stdout)["k"] == 1

    assert run("stream", "--hierarchical").stdout.replace('"', "").startswith("node,level,")
    nested = "--property", "path", "--hierarchical", "--max-cluster-size", "3"
    for mode, written in ("write", 11), ("sync", 0):
        assert json.loads(run(mode, *nested).stdout)["written"] == written
    assert json.loads(run("stats", "--attributes", "community").stdout)["k"] == 2
    assert "--every must be" in run("sync", "--every", "0").stderr
    assert "--fresh starts a new state" in run("sync", "--state", state, "--fresh").stderr

    host.path = state
    assert run("stats").stderr.startswith("Error: Ladybug: ")


def test_several_relationship_tables(lady):
    shop(lady)
    lady.knows([(0, 1), (2, 3)], weight=2.5)
    projection = lady.project(["Knows", "Buys", "KNOWS"])
    report = projection.write()
    assert (report.nodes, report.edges, report.total_weight) == (9, 11, 14)
    assert projection.estimate().relationships == 11
    assert lady.groups() == [[0, 1], [2, 3]]
    assert lady.project(["Buys", "Knows"], weight="since").read().total_weight == 11
    with pytest.raises(InputError, match="no Buys or Knows property 'amount'"):
        lady.project(["Buys", "Knows"], weight="amount").read()

    register(lady.connection)
    assert lady.run("RETURN warmcut_stats('Knows|Buys', NULL).edges") == [[11]]
    query = "MATCH (p:Person) RETURN p.id, warmcut_label('buys | knows', 'Person', p.id)"
    assert dict(lady.run(query)) == lady.stored()


@pytest.mark.parametrize("options", [{}, {"resolution": 2, "seed": 5}])
def test_cypher_agrees_with_write_and_starts_from_the_property(lady, options):
    source, target, _ = blocks(400, 8, degree=5, mixing=0.5)
    lady.people(range(400))
    lady.knows(zip(source, target, strict=True))

    def from_cypher(**more):
        register(lady.connection, **options, **more)
        query = "UNWIND warmcut_cluster('Knows', NULL) AS r RETURN CAST(r.node AS INT64), r.cluster"
        return dict(lady.run(query))

    first = from_cypher()
    lady.project().write(**options)
    assert lady.stored() == first
    lady.run("MATCH (p:Person) SET p.cluster = 50 - p.cluster")
    assert from_cypher() == lady.stored()
    assert from_cypher(fresh=True) == from_cypher(property="name") == first


def test_cypher_gives_paths(lady):
    lady.two_cliques().project().write("path", hierarchical=True, max_cluster_size=3)
    register(lady.connection, property="path", hierarchical=True, max_cluster_size=3, seed=1)
    assert lady.run("RETURN warmcut_stats('Knows', NULL).k") == [[4]]
    query = "MATCH (p:Person) RETURN p.id, warmcut_path('Knows', 'Person', p.id)"
    assert dict(lady.run(query)) == lady.stored("path")


def test_sync_goes_on_after_a_failure_and_leaves_the_file_free(tmp_path):
    host = LadybugHost(tmp_path / "db")
    host.two_cliques().close()
    command = [sys.executable, "-m", "warmcut", "ladybug", "sync", host.path, "Knows"]
    command += ["--every", "0.3", "--state", tmp_path / "state"]
    with subprocess.Popen(command, stdout=PIPE, stderr=PIPE, text=True) as process:
        try:
            assert json.loads(process.stdout.readline())["written"] == 10
            while not hasattr(host, "is_open"):
                with suppress(RuntimeError):  # a round holds the file
                    host.is_open = host.open()
            host.knows([(10, 9)])
            assert re.fullmatch("Error: Ladybug: .*; trying again\n", process.stderr.readline())
            host.close()
            assert next(r for r in map(json.loads, process.stdout) if r["added"])["written"] == 1
        finally:
            process.terminate()
        process.communicate()
    assert process.returncode == 0
    host.open()
    assert host.groups() == [[0, 1, 2, 3, 4], [5, 6, 7, 8, 9, 10]]
    assert host.project().resume(tmp_path / "state").sync().added == 0
    host.close()
