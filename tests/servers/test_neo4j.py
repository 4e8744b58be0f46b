"""What is particular to Neo4j. tests/plugin/databases has the contracts that it shares."""

import json
import re
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
from brokers import clique, eventually
from click.testing import CliRunner

import warmcut
from warmcut import DatabaseError, InputError
from warmcut.cli import main
from warmcut.databases.remote import client
from warmcut.neo4j import outbox, project
from warmcut.neo4j.client import quote

pytest_plugins = ["database_hosts"]

CLIQUES = [[0, 1, 2, 3, 4], [5, 6, 7, 8, 9]]
SELECTION = "--relationship", "Knows", "--label", "Person", "--key", "id"


def environment(server):
    return {"WARMCUT_NEO4J_URL": server.url, "WARMCUT_NEO4J_PASSWORD": server.PASSWORD}


@pytest.mark.parametrize(
    "name", ["a b", "x`y``", "it's \"\\ {0} $ids: é", "MATCH", "n) // \n", "\\u0060\\\\u0060\\"]
)
def test_odd_names_are_only_names(neo, name):
    label, relationship, key, weight, property = (f"{name}{end}" for end in ("", *"rkwp"))
    t, r, k, w = map(quote, (label, relationship, key, weight))
    neo.run(f"CREATE (:{t} {{{k}: 1}})-[:{r} {{{w}: 3}}]->(:{t} {{{k}: 2}})")
    assert neo.project(relationship, label, key, weight=weight).write(property).total_weight == 3
    found = neo.run("MATCH (n) RETURN labels(n), properties(n) ORDER BY n[$key]", key=key)
    assert found == [[[label], {key: node, property: 0}] for node in (1, 2)]


def test_a_database_is_chosen_by_name(neo):
    assert neo.two_cliques().project(database=neo.server.DATABASE).write().written == 10
    with pytest.raises(DatabaseError, match=r"^Neo4j: .*neo4j.*DatabaseNotFound"):
        neo.project(database="neo4j").write()


def test_no_id_is_given_out_again_during_a_run_without_a_key(neo):
    def ids_after_a_delete(key, patience):
        ((old,),) = neo.run("MATCH (p:Person {id: $key}) DETACH DELETE p RETURN id(p)", key=key)
        until = time.monotonic() + patience
        while time.monotonic() < until:
            if [old] in neo.run("UNWIND range(1, 500) AS i CREATE (p:Person) RETURN id(p)"):
                return "reused"
            time.sleep(0.05)
        return "new"

    def meanwhile(graph):
        assert ids_after_a_delete(0, 2 * usual + 1) == "new"
        return warmcut.cluster(graph)

    began = time.monotonic()
    neo.two_cliques()
    assert ids_after_a_delete(10, 60) == "reused"
    usual = time.monotonic() - began
    assert neo.project(key=None).run(meanwhile, "cluster").written == 9
    assert neo.run("MATCH (p) WHERE p.id IS NULL RETURN count(p.cluster)") == [[0]]


def test_a_run_without_a_key_writes_nothing_once_its_transaction_has_ended(neo):
    def meanwhile(graph):
        neo.run(
            "SHOW TRANSACTIONS YIELD transactionId AS id, currentQuery WHERE currentQuery = '' "
            "TERMINATE TRANSACTIONS id YIELD message RETURN message"
        )
        return warmcut.cluster(graph)

    with pytest.raises(DatabaseError, match="may name other nodes now"):
        neo.two_cliques().project(key=None).run(meanwhile, "cluster")
    assert neo.groups() == []


def test_a_write_that_loses_a_deadlock_is_repeated(neo, caplog):
    projection = neo.two_cliques().project()
    waiting = "SHOW TRANSACTIONS YIELD status WHERE status STARTS WITH 'Blocked' RETURN status"
    with neo.driver.session() as session, ThreadPoolExecutor() as pool:
        with session.begin_transaction() as rival:
            # Neo4j ends the transaction that holds fewer locks.
            rival.run("MATCH (p {id: 9}) SET p.age = 1 FOREACH (i IN range(1, 99) | CREATE ())")
            rival.run("MATCH (n) WHERE n.id IS NULL SET n.age = 1").consume()
            report = pool.submit(projection.write)
            eventually(lambda: neo.run(waiting))
            rival.run("MATCH (p {id: 0}) SET p.age = 1").consume()
        assert report.result().written == 10
    assert "Deadlock" in caplog.text
    assert neo.groups() == CLIQUES


def test_restarts_a_read_only_server_and_its_limits(neo, monkeypatch):
    """In one test, as each start takes many seconds."""
    server, sink, ask = neo.server, neo.sink(property="live"), client.in_halves
    sink.write({0: 5})
    neo.two_cliques()
    monkeypatch.setattr(client, "BATCH", 4)

    def ask_and_stop(work, rows):
        if rows.start == 4 and server.is_up:
            server.kill()
        return ask(work, rows)

    monkeypatch.setattr("warmcut.databases.remote.graph.in_halves", ask_and_stop)
    with server.connect(max_transaction_retry_time=0) as hasty:
        projection = project(hasty, "Knows", label="Person", key="id")
        with pytest.raises(DatabaseError, match=r"^Neo4j: [^\n]*$"):
            projection.write()
    with pytest.raises(DatabaseError):
        sink.write({})
    monkeypatch.undo()

    limits = {"server.databases.default_to_read_only": "true", "db.memory.transaction.max": "4m"}
    with monkeypatch.context() as patch, server.connect(max_transaction_retry_time=600) as patient:
        patch.setattr(server, "settings", server.settings | limits)
        server.start()
        projection = project(patient, "Knows", label="Person", key="id")
        assert projection.stats().k == 2  # it has waited for the server
        many = "MATCH (a)-->(b) UNWIND range(1, 9000) AS i RETURN a AS source, b AS target"
        assert project(patient, query=many).read().total_weight == 21 * 9000
        with pytest.raises(DatabaseError, match=r"(?i)read.only"):
            neo.project().write()
        assert neo.groups() == [[0, 1, 2, 3]]
        server.kill()
    server.start().wait()
    assert neo.project().write().written == 6
    assert neo.groups() == CLIQUES
    neo.run("MATCH (p:Person) REMOVE p.live")  # as in an older backup
    eventually(lambda: _succeeds(sink.write, {}))
    assert neo.groups("live") == [[0]]
    sink.close()


def _succeeds(call, *arguments):
    try:
        call(*arguments)
    except DatabaseError:
        return False
    return True


def test_the_commands(neo, tmp_path):
    def run(mode, *flags, **settings):
        runner = CliRunner(env=environment(neo.server) | settings)
        return runner.invoke(main, ["neo4j", mode, *SELECTION, *flags])

    neo.two_cliques()
    assert "Person:10" in run("stream").stdout
    assert json.loads(run("estimate", "--database", "people").stdout)["nodes"] == 11
    assert json.loads(run("stats", "-k", "3").stdout)["k"] == 3
    assert [json.loads(run("write").stdout)["written"] for _ in "12"] == [10, 0]
    state = str(tmp_path / "state")
    assert [json.loads(run("sync", "--state", state).stdout)["added"] for _ in "12"] == [21, 0]
    assert neo.groups() == CLIQUES

    failure = run("stats", WARMCUT_NEO4J_PASSWORD="hunter2-hunter2")
    assert re.fullmatch(r"Error: Neo4j: .*Unauthorized\)\n", failure.stderr)
    assert "hunter2" not in failure.stderr
    assert "asks for a password" in run("stats", WARMCUT_NEO4J_PASSWORD=None).stderr
    assert "--outbox needs --every" in run("sync", "--outbox").stderr
    assert "SSL" in run("stats", "--url", f"neo4j+s://{neo.server.address}").stderr


def test_a_mistyped_name_is_not_logged_too(neo, caplog):
    with pytest.raises(InputError, match="there is no label 'person'"):
        neo.two_cliques().project(label="person").read()
    assert not caplog.text


def test_the_service_keeps_a_property(neo, stream):
    neo.people(range(9))
    neo.run("CREATE CONSTRAINT named FOR (p:Person) REQUIRE p.name IS UNIQUE")
    neo.run("MATCH (p:Person) SET p.name = toString(p.id), p.cluster = 99")
    stream.create().send(clique(range(4)) + clique(range(4, 8)))
    flags = "--neo4j-url", neo.server.url, "--neo4j-password", neo.server.PASSWORD
    with stream.process(*flags, "--neo4j-label", "Person", "--neo4j-key", "name"):
        eventually(lambda: neo.groups() == [[0, 1, 2, 3], [4, 5, 6, 7]], "the first labels")
        stream.send([{"op": "delete_node", "source": 0}, {"source": 8, "target": 7}])
        eventually(lambda: neo.groups() == [[1, 2, 3], [4, 5, 6, 7, 8]], "the changes")
    neo.run("DROP CONSTRAINT named")
    assert neo.server.PASSWORD not in stream.log()


def test_the_cypher_of_the_sink_connectors_recipe(neo):
    """With the key and the value as the connector binds them: a key that is JSON is parsed."""
    text = (Path(__file__).parents[2] / "docs/neo4j-memgraph.md").read_text()
    cypher = json.loads(re.search(r'"neo4j.cypher.topic.labels": (".*"),', text)[1])
    neo.run("UNWIND [1001, '1002', '1.50', '1.5', 'ada'] AS id CREATE (:Person {id: id})")
    labelled = [(1001, 1001), (1002, 1002), (1.5, "1.50"), ("ada", "ada")]
    messages = [(key, {"node": node, "cluster": 3}) for key, node in labelled] + [(1002, None)]
    stored = []
    for key, value in messages:
        neo.run(f"WITH $key AS __key, $value AS __value {cypher}", key=key, value=value)
        stored.append(neo.stored())
    assert stored[-2] == {1001: 3, "1002": 3, "1.50": 3, "1.5": None, "ada": 3}
    assert stored[-1] == stored[-2] | {"1002": None}


# The outbox comes last, since its trigger stays.


def noted(projection, monkeypatch):
    """An attachment whose outbox is at work, and a list that grows at each full reading."""
    kind, full = type(projection.database), []
    rows = kind.rows
    monkeypatch.setattr(kind, "rows", lambda db, ask: full.extend([1] * db.outbox) or rows(db, ask))
    attached = projection.attach()
    eventually(lambda: (full.clear(), attached.sync(), not full)[-1], "the trigger")
    return attached, full


def pairs(graph):
    source, target, weight = graph.pairs()
    ends = zip(graph.ids.take(source), graph.ids.take(target), strict=True)
    return set(graph.nodes), dict(zip(map(frozenset, ends), weight.tolist(), strict=True))


CHANGES = [
    "CREATE (a)-[:Knows {weight: $new}]->(b)",
    "CREATE (a)-[:Knows]->(b), (b)-[:Knows]->(a), (a)-[:Knows]->(a), (a)-[:Likes]->(b)",
    "CREATE (:Person {id: $new})-[:Knows]->(a), (b)-[:Knows]->(:Other {id: -$new})",
    "MATCH (a)-[r]-() WITH r LIMIT 2 DELETE r",
    "MATCH (a)<-[r]-() SET r.weight = $new",
    "MATCH (a)-[r]-() REMOVE r.weight",
    "MATCH (a)-[r]-() SET r = {weight: 0}",
    "MATCH (a)-[r]-() SET r.weight = 5 DELETE r",
    "DETACH DELETE a",
    "WITH a, b, a.id AS id DETACH DELETE a CREATE (:Person {id: id})-[:Knows]->(b)",
    "CREATE (a)-[:Knows]->(c:Person {id: $new}) DETACH DELETE c",
    "SET a.id = $new",
    "WITH a, b, a.id AS id SET a.id = b.id SET b.id = id",
    "REMOVE a:Person, a.cluster SET a:Other",
    "MATCH (c:Other) SET c:Person",
    "REMOVE a.cluster SET b.cluster = 77",
]


@pytest.mark.parametrize("options", [{}, {"key": None, "label": (), "repeats": "last"}])
def test_an_outbox_gives_what_reading_everything_does(neo, monkeypatch, options):
    rng = np.random.default_rng(0)
    neo.people(range(30))
    neo.knows(rng.integers(30, size=(90, 2)))
    attached, full = noted(neo.project(outbox=True, **options), monkeypatch)
    other, plain = neo.project(outbox=True, **options).attach(None), neo.project(**options)
    full.clear()
    for new, change in enumerate(rng.permutation(CHANGES * 2).tolist(), 100):
        a, b = rng.choice(sorted(neo.stored()), 2, replace=False).tolist()
        match = "MATCH (a:Person {id: $a}), (b:Person {id: $b}) WITH a, b"
        neo.run(f"{match} {change}", a=a, b=b, new=new)
        report, expected = attached.sync(), plain.read()
        assert pairs(attached.live.graph()) == pairs(expected), change
        assert report.edges == expected.edges
        name = "id(p)" if options else "p.id"
        stored = dict(neo.run(f"MATCH (p:Person) RETURN {name}, coalesce(p.cluster, -1)"))
        nodes = list(stored) if options else [("Person", key) for key in stored]
        assert attached.live.labels(nodes).tolist() == list(stored.values())
    other.sync()
    assert pairs(other.live.graph()) == pairs(expected)
    assert not full


def test_an_outbox_reads_everything_whenever_it_may_lack_a_note(neo, monkeypatch):
    attached, full = noted(neo.two_cliques().project(outbox=True), monkeypatch)

    def trigger(call):
        neo.driver.execute_query(
            f"CALL apoc.trigger.{call}('people', 'warmcut')", database_="system"
        )
        listing = "CALL apoc.trigger.list() YIELD paused RETURN paused"
        eventually(lambda: neo.run(listing) == [[call == "stop"]])

    def sees_an_edge(other):
        neo.knows([(10, other)])
        return attached.sync().added == 1

    trigger("stop")
    assert sees_an_edge(0)
    neo.knows([(10, 1)])
    trigger("start")
    assert attached.sync().added == 1

    neo.knows([(10, 2)])
    neo.people([3])
    with pytest.raises(InputError, match="several Person nodes have the key 3"):
        attached.sync()
    neo.run("MATCH (p:Person {id: 3}) WHERE NOT (p)--() DELETE p")
    assert attached.sync().added == 1

    with monkeypatch.context() as patch:
        patch.setattr(outbox, "LEASE_SECONDS", 0)
        attached.sync()
    assert sees_an_edge(4)
    full.clear()
    assert sees_an_edge(5)
    assert not full

    neo.run("MATCH (reader:WarmcutReader) SET reader.until = 0")
    neo.project(outbox=True).attach()
    assert neo.run("MATCH (n:WarmcutReader|WarmcutChange) RETURN count(n)")[0][0] <= 3
    assert sees_an_edge(6)


def test_sync_goes_on_until_it_is_stopped(neo):
    command = [sys.executable, "-m", "warmcut", "neo4j", "sync", *SELECTION, "--every", "0.1"]
    command += ["--outbox", "--url", neo.server.url, "--password", neo.server.PASSWORD]
    neo.two_cliques()
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        try:
            assert json.loads(process.stdout.readline())["written"] == 10
            neo.knows([(10, 9)])
            eventually(lambda: neo.groups() == [CLIQUES[0], [*CLIQUES[1], 10]])
        finally:
            process.terminate()
        process.stdout.read()
    assert process.returncode == 0
