"""`warmcut serve` keeping a label property in FalkorDB."""

import pytest
from brokers import clique, eventually
from database_hosts import FalkorDBHost, FalkorDBServer

from warmcut import InputError
from warmcut.databases.database import DatabaseError
from warmcut.falkordb.sink import FalkorDBSink

pytest_plugins = ["database_hosts"]


def sink_of(host, **options):
    return FalkorDBSink(host.server.url, host.graph.name, **{"label": "Person"} | options)


def test_the_sink_sets_and_removes_labels_whichever_way_a_key_is_spelled(falkor):
    falkor.people([1, 2, "3", "007", 7, 2**53, 2**53 + 1, 'a"b\\'])
    sink = sink_of(falkor)
    sink.write({1: 5, "2": 6, 3: 7, "007": 8, 2**53 + 1: 9, 'a"b\\': 4})
    expected = {1: 5, 2: 6, "3": 7, "007": 8, 7: None, 2**53: None, 2**53 + 1: 9, 'a"b\\': 4}
    assert falkor.stored() == expected
    sink.write({1: None, "2": -1})
    assert falkor.stored() == expected | {1: None, 2: None}
    assert "Index Scan" in str(falkor.graph.explain("MATCH (p:Person {id: 1}) RETURN p"))


def test_keys_that_the_index_confuses_keep_their_own_labels(falkor):
    keys = ["ada", " ada", "ada ", "ada\r\n", "ada\xa0", "Ada"]
    falkor.people([*keys, "\tada"])
    sink_of(falkor).write({key: label for label, key in enumerate(keys)})
    assert falkor.stored() == {key: label for label, key in enumerate(keys)} | {"\tada": None}


def test_a_typed_node_is_found_by_its_type(falkor):
    falkor.run("CREATE (:user {`the key`: 1}), (:`an item` {`the key`: 1})")
    sink = sink_of(falkor, label=None, key="the key", property="a) b")
    sink.write({("user", 1): 3, ("an item", 1): 4})
    assert falkor.run("MATCH (n) RETURN labels(n)[0], n.`a) b`") == [["user", 3], ["an item", 4]]


def test_a_node_that_reaches_the_database_late_gets_its_newest_label(falkor):
    sink = sink_of(falkor)
    with pytest.raises(InputError, match="no graph named"):
        sink.write({1: 3})
    falkor.people([1])
    sink.write({1: 3, 2: 4, 3: 4})
    sink.write({2: 5, 3: None})
    falkor.people([2, 3])
    for _ in range(2):
        sink.write({})
    assert falkor.stored() == {1: 3, 2: 5, 3: None}


def test_labels_from_before_the_start_are_removed_once_all_are_known(falkor):
    falkor.run("UNWIND [1, '2', 3] AS id CREATE (:Person {id: id, cluster: 9})")
    falkor.run("CREATE (:Person {id: 4, cluster: 'text'}), (:Item {id: 3, cluster: 9})")
    sink = sink_of(falkor)
    for labels in {}, {}, {1: 0}:
        sink.write(labels)
    assert falkor.stored() == {1: 0, "2": 9, 3: 9, 4: "text"}
    for labels in {2: 1}, {}:
        sink.write(labels)
    assert falkor.stored() == {1: 0, "2": 1, 3: None, 4: "text"}
    assert falkor.run("MATCH (i:Item) RETURN i.cluster") == [[9]]


def test_bad_settings_are_refused_at_once(falkor):
    with pytest.raises(InputError, match="replace the key"):
        sink_of(falkor, property="id")
    with pytest.raises(InputError, match="backtick"):
        sink_of(falkor, label="a`b")


def test_a_server_that_comes_back_from_an_old_dump_gets_every_label_again(tmp_path):
    with FalkorDBServer(tmp_path) as server:
        host = FalkorDBHost(server)
        host.people([1, 2, 3])
        sink = sink_of(host)
        sink.write({3: 9})
        server.client.connection.save()
        sink.write({1: 3, 3: None})
    with pytest.raises(DatabaseError):
        sink.write({2: 4})
    with server:
        assert host.stored() == {1: None, 2: None, 3: 9}
        for labels in {2: 4}, {}:
            sink.write(labels)
        assert host.stored() == {1: 3, 2: 4, 3: None}
    sink.close()


def test_the_service_catches_up_after_the_database_was_down(stream, tmp_path):
    server = FalkorDBServer(tmp_path, password="hunter2")
    with server:
        host = FalkorDBHost(server)
        host.people(range(12))
        server.client.connection.save()
    flags = ["--falkordb-url", server.url, "--falkordb-graph", host.graph.name]
    stream.create().send(clique(range(4)) + clique(range(4, 8)))

    def in_step():
        published = {label["node"]: label["cluster"] for label in stream.labels().values()}
        return host.stored() == dict.fromkeys(range(12)) | published

    with stream.process(*flags, "--falkordb-label", "Person"):
        with server:
            stream.epoch(nodes=8)
            eventually(in_step, "the first labels")
        stream.send([*clique(range(8, 12)), {"op": "delete_node", "source": 0}])
        stream.epoch(nodes=11)
        eventually(lambda: "cannot write labels" in stream.log())
        with server:
            eventually(in_step, "the labels after the restart")
            assert host.groups() == [[1, 2, 3], [4, 5, 6, 7], [8, 9, 10, 11]]
    assert "hunter2" not in stream.log()
