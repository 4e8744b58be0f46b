"""One contract for the databases that run as servers: their graphs, queries and sinks."""

import pytest

import warmcut
from warmcut import DatabaseError, InputError
from warmcut.databases.remote import client

pytest_plugins = ["database_hosts"]

CLIQUES = [[0, 1, 2, 3, 4], [5, 6, 7, 8, 9]]
MATCH = "MATCH (a:Person)-[r:Knows]->(b:Person)"
NODES = "RETURN a AS source, b AS target, r.weight AS weight"


def test_many_pages_and_batches_give_what_one_does(remote, monkeypatch):
    monkeypatch.setattr(client, "BATCH", 3)
    report = remote.two_cliques().project().write()
    assert (report.edges, report.written, remote.groups()) == (21, 10, CLIQUES)


def test_a_node_that_changes_its_key_or_label_during_a_run_gets_no_label(remote):
    def meanwhile(graph):
        remote.run("MATCH (p:Person {id: 0}) SET p.id = 11")
        remote.run("MATCH (p:Person {id: 9}) REMOVE p:Person SET p:Item")
        return warmcut.cluster(graph)

    remote.two_cliques().run("CREATE (:Item {id: 0})")
    assert remote.project(label=["Person", "Item"]).run(meanwhile, "cluster").written == 8
    assert remote.groups() == [[1, 2, 3, 4], [5, 6, 7, 8]]
    assert remote.run("MATCH (i:Item) RETURN count(i.cluster)") == [[0]]


def test_labels_and_types_choose_the_graph(remote):
    remote.two_cliques().run(
        "MATCH (p:Person {id: 0}), (q:Person {id: 9}) "
        "CREATE (p)-[:Buys]->(:Item {id: 0}), (p)-[:Knows]->(:Item {id: 'x'}), (p)-[:Likes]->(q), "
        "(q)-[:Likes]->({id: 0})"
    )

    def size(relationship=(), label=(), key=None):
        graph = remote.project(relationship, label, key).read()
        return graph.n, graph.edges

    assert size() == size(key="id") == (14, 25)
    assert size("Knows") == (14, 22)
    assert size("Knows", label="Person") == (11, 21)
    assert size(["Knows", "Buys"], label=["Person", "Item"]) == (13, 23)
    remote.project((), ["Person", "Item"]).attach()
    assert remote.run("MATCH (i:Item) RETURN i.cluster") == [[remote.stored()[0]]] * 2
    assert remote.run("MATCH (n) WHERE labels(n) = [] RETURN n.cluster") == [[None]]


def test_a_node_with_two_labels_is_one_node(remote):
    remote.two_cliques().run("MATCH (p:Person {id: 0}) SET p:Admin")
    nodes = remote.project(label=["Admin", "Person"]).read().nodes
    assert nodes == [("Admin", 0), *(("Person", key) for key in range(1, 11))]


def test_text_keys_and_large_integers_come_back_as_they_are(remote):
    keys = ['a"b\\', "é, ]", "7", 7, 2**63 - 1, 2**63 - 2, ""]
    remote.people(keys)
    remote.run("MATCH (a:Person), (b:Person) WHERE id(a) < id(b) CREATE (a)-[:Knows]->(b)")
    assert {key for _, key in remote.project().attach(k=1).live.clustering().nodes} == set(keys)
    assert remote.stored() == dict.fromkeys(keys, 0)


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ("CREATE (:Person {id: 3})", "several Person nodes have the key 3"),
        ("CREATE (:Person {id: true})", r"ID \d+ has no integer or text"),
        ("CREATE (:Person)", r"ID \d+ has no integer or text"),
        ("CREATE (:Person {id: 0.5})", r"ID \d+ has no integer or text"),
        ("MATCH ()-[r]->({id: 1}) SET r.weight = '2'", r"Person:0, Person:1\) .* which is text"),
    ],
)
def test_bad_keys_and_weights(remote, change, cause):
    remote.two_cliques().run(change)
    with pytest.raises(InputError, match=cause):
        remote.project().read()


def test_a_query_of_nodes_can_be_written_and_one_of_values_read(remote):
    remote.two_cliques().knows([(0, 1)], weight=2)
    query = f"{MATCH} WHERE b.id < $below {NODES}"
    report = remote.project((), query=query, parameters={"below": 5}).write(k=1)
    assert (report.total_weight, remote.groups()) == (12, CLIQUES[:1])

    ends = "'p' + toString(a.id) AS source, 'p' + toString(b.id) AS target"
    query = f"{MATCH} RETURN {ends}, r.weight AS w"
    projection = remote.project((), (), None, query=query, weight="w")
    assert projection.read().total_weight == 23
    assert {f"p{key}" for key in range(5)} in projection.stream().communities()
    with pytest.raises(InputError, match="return whole nodes"):
        projection.write()


@pytest.mark.parametrize(
    ("query", "cause"),
    [
        (f"{MATCH} RETURN a AS source, r", "column named target"),
        (f"{MATCH} RETURN a.id AS source, b.absent AS target, r", "target must always be"),
        (
            f"{MATCH} OPTIONAL MATCH (b)-[s]->(c) RETURN a AS source, c AS target, r, s",
            "never be null",
        ),
        (f"{MATCH} RETURN a AS source, r AS target", "must always be a node"),
        (f"{MATCH} DELETE r RETURN a AS source, b AS target", "read-only|read access mode"),
        ("MACTH (a)", "(FalkorDB|Neo4j): "),
    ],
)
def test_bad_queries(remote, query, cause):
    with pytest.raises((InputError, DatabaseError), match=cause):
        remote.two_cliques().project((), (), None, query=query).read()
    assert remote.project().read().edges == 21


def test_a_weight_that_only_nodes_have_is_refused(remote):
    with pytest.raises(InputError, match="no relationship has the property 'id'"):
        remote.two_cliques().project(weight="id").read()


def test_the_sink_sets_and_removes_labels_whichever_way_a_key_is_spelled(remote):
    remote.people([1, 2, "3", "007", 7, 2**53, 2**53 + 1, 'a"b\\'])
    sink = remote.sink()
    sink.write({1: 5, "2": 6, 3: 7, "007": 8, 2**53 + 1: 9, 'a"b\\': 4})
    expected = {1: 5, 2: 6, "3": 7, "007": 8, 7: None, 2**53: None, 2**53 + 1: 9, 'a"b\\': 4}
    assert remote.stored() == expected
    sink.write({1: None, "2": -1})
    assert remote.stored() == expected | {1: None, 2: None}


def test_keys_that_the_index_confuses_keep_their_own_labels(remote):
    keys = ["ada", " ada", "ada ", "ada\r\n", "ada\xa0", "Ada"]
    remote.people([*keys, "\tada"])
    remote.sink().write({key: label for label, key in enumerate(keys)})
    assert remote.stored() == {key: label for label, key in enumerate(keys)} | {"\tada": None}


def test_a_typed_node_is_found_by_its_type(remote):
    remote.run("CREATE (:user {`the key`: 1}), (:`an item` {`the key`: 1})")
    sink = remote.sink(label=None, key="the key", property="a) b")
    sink.write({("user", 1): 3, ("an item", 1): 4})
    assert remote.run("MATCH (n) RETURN labels(n)[0], n.`a) b`") == [["user", 3], ["an item", 4]]


def test_a_node_that_reaches_the_database_late_gets_its_newest_label(remote):
    sink = remote.sink()
    remote.people([1])
    sink.write({1: 3, 2: 4, 3: 4})
    sink.write({2: 5, 3: None})
    remote.people([2, 3])
    for _ in range(2):
        sink.write({})
    assert remote.stored() == {1: 3, 2: 5, 3: None}


def test_labels_from_before_the_start_are_removed_once_all_are_known(remote):
    remote.run("UNWIND [1, '2', 3] AS id CREATE (:Person {id: id, cluster: 9})")
    remote.run("CREATE (:Person {id: 4, cluster: 'text'}), (:Item {id: 3, cluster: 9})")
    sink = remote.sink()
    for labels in {}, {}, {1: 0}:
        sink.write(labels)
    assert remote.stored() == {1: 0, "2": 9, 3: 9, 4: "text"}
    for labels in {2: 1}, {}:
        sink.write(labels)
    assert remote.stored() == {1: 0, "2": 1, 3: None, 4: "text"}
    assert remote.run("MATCH (i:Item) RETURN i.cluster") == [[9]]
