"""Apache Kafka, PostgreSQL and Kafka Connect as processes that listen on loopback only.

To add a server, subclass `Server`. A Java one also needs a profile in tests/servers/pom.xml, named
in the Makefile's JAVA_SERVERS.
"""

import json
import os
import random
import shutil
import signal
import socket
import subprocess
import tempfile
import time
from contextlib import ExitStack, suppress
from functools import partial
from http.client import HTTPConnection
from pathlib import Path

from kafka import KafkaAdminClient
from kafka.protocol.metadata import MetadataRequest
from kafka.protocol.parser import KafkaProtocol

HOST = "127.0.0.1"
CLASS_PATHS = Path(__file__).parents[2] / "build/servers"
_STARTUP_SECONDS = 600  # for a machine that is busy with other work
# Below the ports of outgoing connections, one of which could take that of a server that is down.
_ports = iter(random.sample(range(20_000, 32_000), 2000))


def free_port():
    for port in _ports:
        with suppress(OSError), socket.create_server((HOST, port)):
            return port
    raise OSError("no port is free")


def java(profile, *arguments, heap="384m"):
    """A command that starts quickly and stays small. It opens no JMX port."""
    class_path = CLASS_PATHS / f"{profile}.classpath"
    assert class_path.exists(), "run `make servers` first"
    options = [f"-Xmx{heap}", "-XX:+UseSerialGC", "-XX:TieredStopAtLevel=1", "-XX:-UsePerfData"]
    options += [
        "-Djava.net.preferIPv4Stack=true",
        "-Dorg.slf4j.simpleLogger.defaultLogLevel=warn",
    ]
    return ["java", *options, "-cp", class_path.read_text(), *arguments]


def properties(path, settings):
    path.write_text("".join(f"{name}={value}\n" for name, value in settings.items()))
    return path


class Server:
    """A process with a folder and a port. `with` starts it, waits for it, and cleans up."""

    user = None
    kill_signal = signal.SIGKILL

    def __init__(self):
        self.folder = Path(tempfile.mkdtemp(prefix="warmcut-server-"))
        self.port, self.process, self.is_up = free_port(), None, False
        self.address = f"{HOST}:{self.port}"

    def command(self):
        raise NotImplementedError

    def prepare(self):
        """Fill the folder before the first start."""

    def answers(self):
        with suppress(OSError), socket.create_connection((HOST, self.port), 1):
            return True
        return False

    def __enter__(self):
        with ExitStack() as stack:
            stack.push(self.__exit__)
            self.prepare()
            self.start().wait()
            stack.pop_all()
        return self

    def __exit__(self, *_):
        self.kill()
        shutil.rmtree(self.folder, ignore_errors=True)

    def run(self, command):
        done = subprocess.run(
            command, cwd=self.folder, user=self.user, capture_output=True, text=True
        )
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout

    def start(self):
        with open(self.folder / "log", "ab") as log:
            self.process = subprocess.Popen(
                self.command(),
                cwd=self.folder,
                user=self.user,
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
            )
        self.is_up = True
        return self

    def wait(self, condition=None):
        deadline = time.monotonic() + _STARTUP_SECONDS
        while not (condition or self.answers)():
            is_starting = self.process.poll() is None and time.monotonic() < deadline
            assert is_starting, f"{type(self).__name__} did not start:\n{self.log()[-4000:]}"
            time.sleep(0.1)

    def kill(self):
        self.is_up = False
        if self.process:
            self.process.send_signal(self.kill_signal)
            self.process.wait()

    def freeze(self):
        """It keeps accepting connections, and answers nothing."""
        self.is_up = False
        self.process.send_signal(signal.SIGSTOP)

    def thaw(self):
        self.is_up = True
        self.process.send_signal(signal.SIGCONT)

    def log(self):
        return (self.folder / "log").read_text(errors="replace")


class KafkaNode(Server):
    def __init__(self, number):
        super().__init__()
        self.number, self.settings, self.format_options = number, {}, []

    def prepare(self):
        own = {"node.id": self.number, "log.dirs": self.folder / "data"}
        path = properties(self.folder / "server.properties", self.settings | own)
        format_storage = ["kafka.tools.StorageTool", "format", "-t", "warmcut-test-clusterAA"]
        self.run(java("kafka", *format_storage, "-c", path, *self.format_options))

    def command(self):
        return java("kafka", "kafka.Kafka", "server.properties")

    def sees(self, numbers):
        """Whether it says that just these brokers are there, and in step with every partition."""
        with socket.create_connection((HOST, self.port), _STARTUP_SECONDS) as connection:
            # Not through a client, which would pass the question on to any broker.
            protocol, answers = KafkaProtocol(receive_message_max_bytes=1 << 26), []
            protocol.send_request(MetadataRequest(topics=None, version=7))
            connection.sendall(protocol.send_bytes())
            while not answers:
                if not (received := connection.recv(1 << 16)):
                    return False
                answers = protocol.receive_bytes(received)
        ((_, metadata),) = answers
        partitions = [partition for topic in metadata.topics for partition in topic.partitions]
        in_step = all(set(p.isr_nodes) == numbers & set(p.replica_nodes) for p in partitions)
        return in_step and {broker.node_id for broker in metadata.brokers} == numbers


class Kafka:
    """One broker that is its own controller, or several with a controller beside them.

    The log cleaner comes round at once. `sasl_address` asks for SCRAM-SHA-256 with `LOGIN`.
    """

    LOGIN = "warmcut", "s3cret-Pa55"

    def __init__(self, brokers=1, settings=()):
        self.brokers = [KafkaNode(number) for number in range(1, brokers + 1)]
        controller = self.brokers[0] if brokers == 1 else KafkaNode(0)
        self._nodes = list(dict.fromkeys([controller, *self.brokers]))
        self.address = ",".join(broker.address for broker in self.brokers)
        quorum = f"{HOST}:{free_port()}" if brokers == 1 else controller.address
        common = _kafka_settings(brokers) | dict(settings)
        common["controller.quorum.voters"] = f"{controller.number}@{quorum}"
        for node in self._nodes:
            roles, listeners = [], []
            if node in self.brokers:
                self.sasl_address = f"{HOST}:{free_port()}"
                roles += ["broker"]
                listeners += [f"PLAINTEXT://{node.address}", f"SASL://{self.sasl_address}"]
            if node is controller:
                roles += ["controller"]
                listeners += [f"CONTROLLER://{quorum}"]
            own = {"process.roles": ",".join(roles), "listeners": ",".join(listeners)}
            node.settings = common | own
        scram = "SCRAM-SHA-256=[name={},password={}]".format(*self.LOGIN)
        controller.format_options = ["--add-scram", scram]

    def __enter__(self):
        with ExitStack() as stack:
            for node in self._nodes:
                stack.push(node.__exit__)
            for node in self._nodes:
                node.prepare()
                node.start()
            for node in self._nodes:
                node.wait()
            self.settle()
            self._stack = stack.pop_all()
        return self

    def __exit__(self, *_):
        self._stack.close()

    def settle(self):
        """Wait until the brokers that are up, and no others, hold every partition. Gives them."""
        up = [broker for broker in self.brokers if broker.is_up]
        for broker in up:
            broker.wait()
            broker.wait(partial(broker.sees, {other.number for other in up}))
        return up

    def prefer_leaders(self):
        """Give brokers that have returned their partitions back, as Kafka does every 5 minutes."""
        with KafkaAdminClient(bootstrap_servers=self.address) as admin:
            admin.elect_leaders(0, raise_errors=False)


def _kafka_settings(brokers):
    scram = "org.apache.kafka.common.security.scram.ScramLoginModule required;"
    return {
        "controller.listener.names": "CONTROLLER",
        "inter.broker.listener.name": "PLAINTEXT",
        "listener.security.protocol.map": (
            "PLAINTEXT:PLAINTEXT,CONTROLLER:PLAINTEXT,SASL:SASL_PLAINTEXT"
        ),
        "listener.name.sasl.sasl.enabled.mechanisms": "SCRAM-SHA-256",
        "listener.name.sasl.scram-sha-256.sasl.jaas.config": scram,
        "default.replication.factor": brokers,
        "offsets.topic.replication.factor": brokers,
        "transaction.state.log.replication.factor": brokers,
        "transaction.state.log.min.isr": min(brokers, 2),
        "min.insync.replicas": min(brokers, 2),
        "offsets.topic.num.partitions": brokers,
        "transaction.state.log.num.partitions": brokers,
        "log.cleaner.backoff.ms": 200,
        "log.cleaner.dedupe.buffer.size": 4 << 20,
        "log.index.size.max.bytes": 1 << 20,
        "broker.heartbeat.interval.ms": 500,
        "broker.session.timeout.ms": 4000,
        "num.io.threads": 4,
        "num.network.threads": 1,
    }


class Postgres(Server):
    user = "nobody" if os.geteuid() == 0 else None  # it refuses to run as root
    kill_signal = signal.SIGQUIT  # which, unlike SIGKILL, ends its children too

    def prepare(self):
        self._programs = Path(subprocess.check_output(["pg_config", "--bindir"], text=True).strip())
        if self.user:
            shutil.chown(self.folder, self.user)
        options = ["--auth=trust", "--username=warmcut", "--no-sync", "--no-locale", "-E", "UTF8"]
        self.run([self._programs / "initdb", *options, self.folder / "data"])

    def command(self):
        settings = [f"--listen_addresses={HOST}", f"--port={self.port}", "--wal_level=logical"]
        settings += ["--unix_socket_directories=", "--fsync=off"]
        return [self._programs / "postgres", "-D", self.folder / "data", *settings]

    def answers(self):
        ask = [self._programs / "pg_isready", "-q", "-h", HOST, "-p", str(self.port)]
        return subprocess.run(ask).returncode == 0

    def sql(self, statements):
        """What the statements print, without headings."""
        (script := self.folder / "script.sql").write_text(statements)
        script.chmod(0o644)
        where = f"postgresql://warmcut@{self.address}/postgres"
        return self.run(
            [self._programs / "psql", "-XqAt", "-vON_ERROR_STOP=1", "-f", script, where]
        )


class Connect(Server):
    """Kafka Connect, with the JSON converter that it ships with."""

    def __init__(self, kafka_address):
        super().__init__()
        self._settings = {
            "bootstrap.servers": kafka_address,
            "listeners": f"http://{self.address}",
            "rest.advertised.host.name": HOST,
            "key.converter": "org.apache.kafka.connect.json.JsonConverter",
            "value.converter": "org.apache.kafka.connect.json.JsonConverter",
            "offset.storage.file.filename": self.folder / "offsets",
            "plugin.discovery": "service_load",
        }

    def command(self):
        worker = properties(self.folder / "worker.properties", self._settings)
        return java("connect", "org.apache.kafka.connect.cli.ConnectStandalone", worker)

    def request(self, method, path, body=None):
        connection = HTTPConnection(HOST, self.port, timeout=_STARTUP_SECONDS)
        with ExitStack() as stack:
            stack.callback(connection.close)
            headers = {"Content-Type": "application/json"}
            connection.request(method, path, body and json.dumps(body), headers)
            answer = connection.getresponse()
            return answer.status, answer.read().decode()

    def answers(self):
        return super().answers() and self.request("GET", "/health")[0] == 200

    def capture(self, postgres, name, settings=()):
        """Start Debezium. Its topics are `name`.public.TABLE, and all else is as by default."""
        required = {
            "connector.class": "io.debezium.connector.postgresql.PostgresConnector",
            "database.hostname": HOST,
            "database.port": postgres.port,
            "database.user": "warmcut",
            "database.dbname": "postgres",
            "plugin.name": "pgoutput",
            "slot.name": name,
            "topic.prefix": name,
        }
        status, text = self.request("PUT", f"/connectors/{name}/config", required | dict(settings))
        assert status == 201, text
