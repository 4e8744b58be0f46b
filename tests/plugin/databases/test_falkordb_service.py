"""`warmcut serve` keeping a label property in FalkorDB."""

import pytest
from brokers import clique, eventually
from database_hosts import FalkorDBHost, FalkorDBServer

from warmcut import InputError
from warmcut.databases.database import DatabaseError
from warmcut.falkordb.client import check_url

pytest_plugins = ["database_hosts"]


def test_the_sink_creates_an_index_but_no_graph(falkor):
    sink = falkor.sink()
    with pytest.raises(InputError, match="no graph named"):
        sink.write({1: 3})
    falkor.people([1])
    sink.write({1: 3})
    assert "Index Scan" in str(falkor.graph.explain("MATCH (p:Person {id: 1}) RETURN p"))


@pytest.mark.parametrize("url", ["falkor://", "falkor://:123/abc@db", "falkor://me:123#abc@db"])
def test_a_url_whose_host_would_be_guessed_is_refused(url):
    with pytest.raises(InputError, match="name a host"):
        check_url(url)


def test_bad_settings_are_refused_at_once(falkor):
    with pytest.raises(InputError, match="replace the key"):
        falkor.sink(property="id")
    with pytest.raises(InputError, match="backtick"):
        falkor.sink(label="a`b")


def test_a_server_that_comes_back_from_an_old_dump_gets_every_label_again(tmp_path):
    with FalkorDBServer(tmp_path) as server:
        host = FalkorDBHost(server)
        host.people([1, 2, 3])
        sink = host.sink()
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
