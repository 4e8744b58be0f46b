"""Real databases for the tests, behind the little that the two have in common: Cypher."""

import subprocess
import time
import uuid
from contextlib import suppress
from itertools import combinations

import falkordb_bin
import ladybug
import pytest
import redis
from falkordb import FalkorDB

import warmcut.falkordb
import warmcut.ladybug
from warmcut.demo.local_broker import end_process, free_port


class FalkorDBServer:
    """On a free loopback port, with its dump in `folder`."""

    def __init__(self, folder, password=None):
        self.folder, self.password, self.port = folder, password, free_port()
        self.url = f"falkor://{f':{password}@' if password else ''}127.0.0.1:{self.port}"

    def __enter__(self):
        command = [falkordb_bin.get_redis_server(), "--bind", "127.0.0.1", "--port", str(self.port)]
        command += ["--dir", self.folder, "--save", "", "--requirepass", self.password or ""]
        command += ["--loadmodule", falkordb_bin.get_falkordb_module()]
        self._process = subprocess.Popen(command, stdout=subprocess.DEVNULL)
        while self._process.poll() is None:
            with suppress(redis.ConnectionError):
                self.client = FalkorDB.from_url(self.url)
                self.client.list_graphs()  # fails while the dump is loading
                return self
            time.sleep(0.02)
        raise RuntimeError("FalkorDB did not start")

    def __exit__(self, *_):
        self.client.close()
        end_process(self._process)


class Host:
    """(:Person {id})-[:Knows {weight}]->(:Person), changed by plain Cypher."""

    def people(self, ids):
        self.run("UNWIND $ids AS id CREATE (:Person {id: id})", ids=list(ids))

    def knows(self, pairs, weight=None):
        weighted = "" if weight is None else f" {{weight: {weight}}}"
        self.run(
            "UNWIND $pairs AS pair WITH pair.a AS source, pair.b AS target "
            "MATCH (a:Person {id: source}), (b:Person {id: target}) "
            f"CREATE (a)-[:Knows{weighted}]->(b)",
            pairs=[{"a": int(a), "b": int(b)} for a, b in pairs],
        )

    def two_cliques(self):
        """0 to 4 and 5 to 9 with one edge between them, and 10 on its own."""
        self.people(range(11))
        self.knows([*combinations(range(5), 2), *combinations(range(5, 10), 2), (4, 5)])
        return self

    def stored(self, property="cluster"):
        return dict(self.run(f"MATCH (p:Person) RETURN p.id AS id, p.{property}"))

    def groups(self, property="cluster"):
        members = {}
        for node, label in sorted(self.stored(property).items()):
            members.setdefault(label, []).append(node)
        return sorted(nodes for label, nodes in members.items() if label is not None)


class LadybugHost(Host):
    def __init__(self, path=":memory:", memory=1 << 28):
        self.path, self._memory = str(path), memory
        self.open()
        self.run("CREATE NODE TABLE Person(id INT64 PRIMARY KEY, name STRING)")
        self.run("CREATE REL TABLE Knows(FROM Person TO Person, weight DOUBLE, since INT64)")

    def open(self):
        self.database = ladybug.Database(self.path, buffer_pool_size=self._memory)
        self.connection = ladybug.Connection(self.database)

    def close(self):
        self.connection.close()
        self.database.close()

    def run(self, query, **parameters):
        return self.connection.execute(query, parameters).get_all()

    def project(self, relationship="Knows", **options):
        return warmcut.ladybug.project(self.connection, relationship, **options)


class FalkorDBHost(Host):
    def __init__(self, server):
        self.server, self.graph = server, server.client.select_graph(uuid.uuid4().hex)

    def run(self, query, **parameters):
        return self.graph.query(query, parameters).result_set

    def project(self, relationship="Knows", label="Person", key="id", **options):
        return warmcut.falkordb.project(self.graph, relationship, label=label, key=key, **options)


@pytest.fixture(scope="session")
def falkordb_server(tmp_path_factory):
    with FalkorDBServer(tmp_path_factory.mktemp("falkordb")) as server:
        yield server


@pytest.fixture
def falkor(falkordb_server):
    return FalkorDBHost(falkordb_server)


@pytest.fixture
def lady():
    host = LadybugHost()
    yield host
    host.close()


@pytest.fixture(params=["lady", "falkor"])
def host(request):
    return request.getfixturevalue(request.param)
