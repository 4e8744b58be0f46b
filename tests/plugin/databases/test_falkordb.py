import json
from contextlib import contextmanager

import pytest
from click.testing import CliRunner

import warmcut
from warmcut import InputError
from warmcut.cli import main
from warmcut.databases.remote import client
from warmcut.databases.remote.client import OverLimitError
from warmcut.falkordb import project
from warmcut.falkordb.client import quote

pytest_plugins = ["database_hosts"]

CLIQUES = [[0, 1, 2, 3, 4], [5, 6, 7, 8, 9]]
MATCH = "MATCH (a:Person)-[r:Knows]->(b:Person)"
NODES = "RETURN a AS source, b AS target, r.weight AS weight"


@contextmanager
def configured(host, name, value, default):
    host.server.client.config_set(name, value)
    try:
        yield
    finally:
        host.server.client.config_set(name, default)


@pytest.fixture
def small_pages(monkeypatch):
    monkeypatch.setattr(client, "BATCH", 3)


def test_pages_cover_a_graph_with_gaps_under_a_result_set_limit(falkor, small_pages):
    falkor.run("UNWIND range(1, 20) AS i CREATE (:Other)")
    falkor.two_cliques().run("MATCH (n:Other) WHERE id(n) > 0 DELETE n")
    paged = f"{MATCH} WHERE id(a) >= $first AND id(a) < $last {NODES}"
    with configured(falkor, "RESULTSET_SIZE", 1, -1):
        assert len(falkor.run(f"{MATCH} RETURN r")) == 1
        assert falkor.project().write().edges == 21
        for query in f"{MATCH} {NODES};", paged:
            projection = falkor.project((), query=query)
            assert projection.read().total_weight == projection.estimate().relationships == 21
    assert falkor.groups() == CLIQUES


def test_pages_and_batches_shrink_to_fit_the_servers_limits(falkor):
    falkor.run("UNWIND range(1, 5000) AS i CREATE (:Person {id: i})-[:Knows]->(:Person {id: -i})")
    falkor.run("MATCH (a)-->(b) UNWIND range(1, 19) AS i CREATE (a)-[:Knows]->(b)")
    with configured(falkor, "QUERY_MEM_CAPACITY", 1_000_000, 0):
        with pytest.raises(OverLimitError, match="mem consumption"):
            falkor.project((), query=f"{MATCH} {NODES}").read()
        assert falkor.project().write(k=1).total_weight == 100_000
    assert falkor.run("MATCH (p:Person {cluster: 0}) RETURN count(p)") == [[10_000]]


def test_a_query_that_times_out_is_told_how_to_page(falkor):
    endless = "UNWIND range(1, 99999) AS i UNWIND range(1, 99999) AS j WITH a, r, b WHERE i = -j"
    projection = falkor.two_cliques().project((), query=f"{MATCH} {endless} {NODES}")
    with (
        configured(falkor, "TIMEOUT_DEFAULT", 500, 0),
        pytest.raises(OverLimitError, match="timed out; to read it in pages"),
    ):
        projection.read()


@pytest.mark.parametrize("name", ["a b", "it's \"\\ {0} $first: é", "MATCH", "n) // \n"])
def test_odd_names_are_only_names(falkor, name):
    label, relationship, key, weight, property = (f"{name}{end}" for end in ("", *"rkwp"))
    t, r, k, w, p = map(quote, (label, relationship, key, weight, property))
    falkor.run(f"CREATE (:{t} {{{k}: 1}})-[:{r} {{{w}: 3}}]->(:{t} {{{k}: 2}})")
    projection = falkor.project(relationship, label, key, weight=weight)
    assert projection.write(property).total_weight == 3
    assert falkor.run(f"MATCH (n:{t}) RETURN n.{p}") == [[0], [0]]
    with pytest.raises(InputError, match="backtick"):
        projection.write("x` = 1, n.`y")


def test_a_reused_id_is_a_new_node(falkor):
    attached = falkor.two_cliques().project(key=None).attach()
    falkor.run("MATCH (p:Person {id: 0}) DETACH DELETE p")
    assert falkor.run("CREATE (p:Person {id: 11}) RETURN id(p)") == [[0]]
    falkor.knows([(11, other) for other in range(6, 10)])
    attached.sync()
    assert falkor.groups() == [[1, 2, 3, 4], [5, 6, 7, 8, 9, 11]]


def test_an_id_that_is_reused_during_a_run_gets_no_label(falkor):
    def meanwhile(graph):
        falkor.run("MATCH (p:Person {id: 0}) DETACH DELETE p")
        assert falkor.run("CREATE (p:Person {id: 11}) RETURN id(p)") == [[0]]
        return warmcut.cluster(graph)

    falkor.two_cliques().project().run(meanwhile, "cluster")
    assert falkor.groups() == [[1, 2, 3, 4], CLIQUES[1]]


def test_a_query_that_collapses_parallel_edges_is_pointed_out(falkor):
    falkor.two_cliques().knows([(0, 1)])
    query = f"{MATCH} RETURN a AS source, b AS target"
    with pytest.warns(UserWarning, match="parallel"):
        assert project(falkor.graph, query=query).read().total_weight == 21
    assert project(falkor.graph, query=f"{query}, r").read().total_weight == 22


def test_a_mistyped_graph_is_not_created(falkor):
    with pytest.raises(InputError, match="no graph named"):
        falkor.project().write()
    assert falkor.graph.name not in falkor.server.client.list_graphs()


def test_the_commands(falkor, tmp_path):
    falkor.two_cliques()

    def run(mode, *flags, url=falkor.server.url):
        arguments = ["falkordb", mode, falkor.graph.name, "--relationship", "Knows", *flags]
        return CliRunner(env={"WARMCUT_FALKORDB_URL": url}).invoke(main, arguments)

    assert "Person:10" in run("stream", "--label", "Person", "--key", "id").stdout
    assert json.loads(run("estimate").stdout)["nodes"] == 11
    assert json.loads(run("stats", "-k", "3").stdout)["k"] == 3
    assert json.loads(run("write", "--property", "community").stdout)["written"] == 10
    state = str(tmp_path / "state")
    assert [json.loads(run("sync", "--state", state).stdout)["added"] for _ in "12"] == [21, 0]
    assert falkor.groups("community") == falkor.groups() == CLIQUES

    wrong = falkor.server.url.replace("//", "//someone:hunter2@")
    for url in wrong, wrong.replace("falkor", "http"), wrong.replace("hunter2", "hunter2/"):
        failure = run("stats", url=url)
        assert failure.stderr.startswith("Error: FalkorDB")
        assert "hunter2" not in failure.stderr
