"""Real databases for the tests, behind the little that they have in common: Cypher."""

import subprocess
import time
import uuid
from contextlib import suppress
from itertools import combinations
from pathlib import Path

import falkordb_bin
import ladybug
import neo4j
import pytest
import redis
from falkordb import FalkorDB
from servers import CLASS_PATHS, HOST, Server, java, properties

import warmcut.falkordb
import warmcut.ladybug
import warmcut.neo4j
from warmcut.demo.local_broker import end_process, free_port
from warmcut.falkordb.sink import FalkorDBSink
from warmcut.neo4j.sink import Neo4jSink

_NEO4J = pytest.param("neo", marks=pytest.mark.servers)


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


class Neo4jServer(Server):
    """Neo4j Community with APOC. Its one database is not called neo4j. It reports to no one."""

    DATABASE, PASSWORD = "people", "s3cret-Pa55"

    def __init__(self, heap="512m", plugins=()):
        """`plugins` are more jars."""
        super().__init__()
        self.url, self._heap, self._plugins = f"neo4j://{self.address}", heap, list(plugins)
        self.settings = {
            "server.default_listen_address": HOST,
            "server.default_advertised_address": HOST,
            "server.bolt.listen_address": self.address,
            "server.bolt.advertised_address": self.address,
            "server.http.enabled": "false",
            "server.https.enabled": "false",
            "dbms.usage_report.enabled": "false",
            "server.bolt.telemetry.enabled": "false",
            "client.allow_telemetry": "false",
            "initial.dbms.default_database": self.DATABASE,
            "server.memory.pagecache.size": heap,
            "db.tx_log.preallocate": "false",
            "dbms.security.procedures.unrestricted": "apoc.trigger.*,gds.*",
        }

    def prepare(self):
        jars = (CLASS_PATHS / "neo4j.classpath").read_text().split(":")
        (self.folder / "plugins").mkdir()
        for jar in map(Path, [*(jar for jar in jars if "/apoc-" in jar), *self._plugins]):
            (self.folder / "plugins" / jar.name).symlink_to(jar)
        properties(
            self.folder / "apoc.conf", {"apoc.trigger.enabled": "true", "apoc.trigger.refresh": 200}
        )

    def command(self):
        properties(self.folder / "neo4j.conf", self.settings)
        folders = f"--home-dir={self.folder}", f"--config-dir={self.folder}"
        command = java("neo4j", "org.neo4j.server.CommunityEntryPoint", *folders, heap=self._heap)
        command[command.index("-cp") + 1] += ":plugins/*"
        return command

    def answers(self):
        return super().answers() and self.log().count("Started.") >= self.log().count("Starting...")

    def __enter__(self):
        super().__enter__()
        with neo4j.GraphDatabase.driver(self.url, auth=("neo4j", "neo4j")) as first:
            change = "ALTER CURRENT USER SET PASSWORD FROM 'neo4j' TO $new"
            first.execute_query(change, new=self.PASSWORD, database_="system")
        self.driver = self.connect()
        return self

    def __exit__(self, *_):
        if hasattr(self, "driver"):
            self.driver.close()
        super().__exit__()

    def connect(self, **options):
        options["notifications_min_severity"] = "OFF"
        return neo4j.GraphDatabase.driver(self.url, auth=("neo4j", self.PASSWORD), **options)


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

    def add_properties(self, **types):
        """Only Ladybug needs to be told."""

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

    def add_properties(self, **types):
        for name, kind in types.items():
            self.run(f"ALTER TABLE Person ADD {name} {kind}")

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

    def sink(self, **options):
        return FalkorDBSink(self.server.url, self.graph.name, **{"label": "Person"} | options)


class Neo4jHost(Host):
    def __init__(self, server):
        self.server, self.driver = server, server.driver

    def run(self, query, **parameters):
        return [list(record) for record in self.driver.execute_query(query, parameters).records]

    def project(self, relationship="Knows", label="Person", key="id", **options):
        return warmcut.neo4j.project(self.driver, relationship, label=label, key=key, **options)

    def sink(self, **options):
        login = self.server.url, "neo4j", self.server.PASSWORD
        return Neo4jSink(*login, **{"label": "Person"} | options)


@pytest.fixture(scope="session")
def neo4j_server():
    with Neo4jServer() as server:
        yield server


@pytest.fixture
def neo(neo4j_server):
    host = Neo4jHost(neo4j_server)
    host.run("MATCH (n) DETACH DELETE n")
    return host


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


@pytest.fixture(params=["lady", "falkor", _NEO4J])
def host(request):
    return request.getfixturevalue(request.param)


@pytest.fixture(params=["falkor", _NEO4J])
def remote(request):
    """A database that runs as a server."""
    return request.getfixturevalue(request.param)
