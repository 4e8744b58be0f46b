"""`warmcut serve`, `produce` and `demo` as a user runs them."""

import csv
import os
import re
import shutil
import signal
import socket
import ssl
import subprocess
import sys
from collections import defaultdict

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from brokers import clique, groups
from click.testing import CliRunner
from proxies import Proxy
from sklearn.metrics import adjusted_rand_score
from synthetic import blocks

from warmcut.cli import main
from warmcut.demo.graph import adjusted_rand_index

WARMCUT = [sys.executable, "-m", "warmcut"]
SECRET = "s3cret-Pa55"


def run(*arguments, **environment):
    return CliRunner().invoke(
        main, list(map(str, arguments)), env=environment, catch_exceptions=False
    )


def produce(stream, file, *flags):
    where = ["--bootstrap", stream.address, "--edges-topic", stream.topics.edges]
    result = run("produce", file, *where, *flags)
    assert result.exit_code == 0, result.output


def test_the_options_of_the_graph_and_the_method_reach_the_service(stream):
    bridge, noise = {"source": 0, "target": 5}, [{"source": 99, "target": n} for n in range(10)]
    stream.create()
    stream.send([*clique(range(5)), *clique(range(5, 10)), bridge, *noise])
    with stream.process("--min-cluster-size", "6", "--ignore-node", "99", "--max-degree", "5"):
        stream.epoch(edges=21, k=1)


def test_the_users_labels_start_the_service_and_pins_change_at_a_restart(stream, tmp_path):
    def clusters(epoch):
        labels = stream.labels(epoch)
        return [labels[str(node)]["cluster"] for node in range(10)]

    labels, pins = tmp_path / "labels.csv", tmp_path / "pins.csv"
    labels.write_text("node,cluster\n" + "".join(f"{n},{70 + n // 5}\n" for n in range(10)))
    stream.create()
    stream.send([*clique(range(5)), *clique(range(5, 10)), {"source": 0, "target": 5}])
    epoch = {"epoch": 0}
    for rows, first in ("0,70\n", 70), ("0,-1\n1,90\n", 90):
        pins.write_text(f"node,cluster\n{rows}")
        with stream.process("--initial-labels", str(labels), "--pinned", str(pins)) as process:
            epoch = stream.epoch(after=epoch["epoch"], edges=21)
            assert clusters(epoch) == [first] * 5 + [71] * 5
            process.terminate()
            assert process.wait() == 0


def test_the_demo_does_not_write_over_its_edges(tmp_path):
    (edges := tmp_path / "edges.csv").write_text("1,2\n")
    assert "would replace the edges" in run("demo", edges, "-o", edges).stderr


def test_a_file_goes_through_kill_and_sigterm_to_the_planted_clusters(stream, tmp_path):
    source, target, truth = blocks(3000, 6)
    pq.write_table(pa.table({"source": source, "target": target}), tmp_path / "edges.parquet")
    produce(stream, tmp_path / "edges.parquet", "--partitions", 3)
    with stream.process("-k", "6") as process:
        stream.epoch(total_weight=len(source))
        produce(stream, tmp_path / "edges.parquet")
        process.kill()
    with stream.process("-k", "6", "--http-port", "0") as process:
        epoch = stream.epoch(total_weight=2 * len(source), k=6)
        process.send_signal(signal.SIGUSR1)
        labels = stream.labels(stream.epoch(after=epoch["epoch"]))
        process.terminate()
        assert process.wait() == 0
    assert adjusted_rand_score(truth, [labels[str(n)]["cluster"] for n in range(3000)]) > 0.99
    assert "status page on http://127.0.0.1:" in stream.log()
    assert "Traceback" not in stream.log()


def test_an_export_starts_the_graph_and_the_topic_goes_on_from_it(stream, tmp_path):
    (tmp_path / "export.csv").write_text("n,who,whom\n1,a,b\n2,b,c\n3,c,a\n")
    stream.create().send([{"source": "a", "target": "b"}, clique("xyz")])
    columns = [f"--initial-column={pair}" for pair in ("source=who", "target=whom", "weight=n")]
    flags = ["--initial", tmp_path / "export.csv", "--start-from", "0:1", *columns]
    with stream.process(*flags):
        labels = stream.labels(stream.epoch(total_weight=9))
    assert groups(labels) == [set("abc"), set("xyz")]


def test_a_column_called_id_reaches_the_service_only_if_asked(stream, tmp_path):
    (path := tmp_path / "mails.csv").write_text("id,source,target\nm,a,b\nm,a,c\n")
    where = ["--bootstrap", stream.address, "--edges-topic", stream.topics.edges]
    assert "pass --no-id" in run("produce", path, *where).output
    produce(stream, path, "--json", "--no-id")
    produce(stream, path, "--json", "--id", "id")
    assert [m.get("id") for m in stream.messages(stream.topics.edges)] == [None, None, "m", "m"]

    flags = ["--initial", path, "--start-from", "0:2"]
    with stream.process(*flags) as process:
        assert process.wait() == 1
    assert "pass --initial-column id=id; if every row counts" in stream.log()
    with stream.process(*flags, "--initial-column", "id="):
        assert stream.epoch(edge_offsets={"0": 4})["total_weight"] == 3


def test_produce_keeps_a_pair_in_one_partition_and_its_topic_for_ever(stream, tmp_path):
    rng = np.random.default_rng(0)
    names = np.array([f"{i}-" + "x" * 500 for i in range(30)])
    rows = pa.table({"source": rng.choice(names, 4000), "target": rng.choice(names, 4000)})
    pq.write_table(rows, tmp_path / "edges.parquet")
    produce(stream, tmp_path / "edges.parquet", "--partitions", 3)
    homes, count = defaultdict(set), 0
    for record in stream.records(stream.topics.edges):
        assert len(record.value) < 1_000_000
        for row in pa.ipc.open_stream(record.value).read_all().to_pylist():
            homes[frozenset(row.values())].add(record.partition)
            count += 1
    assert count == 4000
    assert set(map(frozenset, homes.values())) == {frozenset([p]) for p in range(3)}
    assert stream.setting(stream.topics.edges, "retention.ms") == "-1"


def test_produce_sends_deletes_as_json(stream, tmp_path):
    (tmp_path / "log.csv").write_text("source,target,op\n007,7,\n7,8,\n8,7,delete\n")
    produce(stream, tmp_path / "log.csv", "--json", "--rate", 1000)
    assert [m["source"] for m in stream.messages(stream.topics.edges)] == ["007", "7", "8"]
    stream.serve()
    assert stream.labels(stream.epoch(edge_offsets={"0": 3})).keys() == {"007", "7"}


@pytest.mark.parametrize("flags", [[], ["--json", "--kafka=request_timeout_ms=60000"]])
def test_produce_keeps_to_the_message_size_of_its_topic(stream, tmp_path, flags):
    stream.create(configs={"max.message.bytes": "20000"})
    pq.write_table(
        pa.table({"source": range(3000), "target": range(1, 3001)}), tmp_path / "e.parquet"
    )
    produce(stream, tmp_path / "e.parquet", *flags)
    assert "3,000 edge rows" in run("serve", *stream.flags(), "--dry-run", 9999).output


def test_produce_refuses_node_deletes_that_would_lose_their_order(stream, tmp_path):
    (tmp_path / "log.csv").write_text("source,target,op\n1,2,\n1,1,delete_node\n")
    where = ["--bootstrap", stream.address, "--edges-topic", stream.topics.edges]
    assert "one partition" in run("produce", tmp_path / "log.csv", *where, "--partitions=2").output
    assert not stream.records(stream.topics.edges)


def test_a_dry_run_reports_and_writes_nothing(stream):
    star = [{"u": "null", "v": n, "kind": "like"} for n in range(6)]
    stream.create().send([*star, {"kind": "like"}, {"kind": "view"}, b"not read"])
    flags = ["--field", "source=u", "--field", "target=v", "--where", "kind=like"]
    flags += ["--start-from", "1900-01-01", "--field", "weight=stars"]
    output = run("serve", *stream.flags(), *flags, "--dry-run", 8).output
    assert "6 edge rows, 1 rejected, 1 skipped" in output
    assert "insert source=null target=0" in output
    assert "offset 6: the source is missing" in output
    assert "null: 6 neighbours" in output
    assert "Fields that no record has:\n  weight=stars" in output
    assert not stream.partitions(stream.topics.labels)
    assert not (stream.folder / "state").exists()


def test_flags_beat_the_environment_and_that_beats_the_file(stream, tmp_path):
    stream.create().send([{"a": 1, "b": 2, "c": 3, "d": 4, "t": 5, "e": {"f": True}}])
    (tmp_path / "serve.toml").write_text(
        f'bootstrap = "{stream.address}"\nedges_topic = "other"\ndry-run = 1\nwindow = "1h"\n'
        '[field]\nsource = "a"\ntarget = "a"\nweight = "a"\ntime = "t"\n'
        "[where]\ne.f = true\n[kafka]\nrequest_timeout_ms = 20000\n"
    )
    environment = {"WARMCUT_FIELD_TARGET": "b", "WARMCUT_FIELD_WEIGHT": "b"}
    environment["WARMCUT_EDGES_TOPIC"] = stream.topics.edges
    result = run("serve", "--config", tmp_path / "serve.toml", "--field=weight=c", **environment)
    assert "insert source=1 target=2 weight=3 time=5" in result.output


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--kafka", SECRET], "NAME=VALUE"),
        (["--kafka", f"sasl_password={SECRET}"], "did you mean s"),
        (["--kafka", f"request_timeout_ms={SECRET}"], "must be a number"),
        (["--kafka", "enable_auto_commit=true"], "is fixed"),
        (["--kafka", "value_deserializer=json"], "is fixed"),
        (["--kafka", "security_protocol=TLS"], "security_protocol must be one of"),
        (["--kafka", "security_protocol=sasl_ssl"], "SASL_SSL needs the Kafka setting sasl_mech"),
        (["--interval", "nan"], "interval must be a positive number"),
        (["--field", "sauce=a"], "no field 'sauce'"),
        (["--start-from", "yesterday"], "is not earliest"),
        (["--initial", "export.csv"], "needs --start-from"),
        (["--window", "long"], "such as 7d"),
        (["--labels-topic", "a b"], "no topic name"),
        (["--edges-topic", "x", "--labels-topic", "x"], "its own edges topic"),
        (["--dry-run", "1"], "does not exist"),
    ],
)
def test_bad_settings_get_a_clear_error_without_secrets(stream, flags, message):
    result = run("serve", *stream.flags(), *flags)
    assert result.exit_code in (1, 2)
    assert message in result.output
    assert SECRET not in result.output


def test_a_mistyped_setting_in_the_file_is_an_error(stream, tmp_path):
    (tmp_path / "serve.toml").write_text("intervall = 3\n")
    assert (
        "'intervall'" in run("serve", *stream.flags(), "--config", tmp_path / "serve.toml").output
    )


def test_a_missing_topic_and_an_unreachable_broker_end_the_service(stream):
    assert "does not exist" in str(stream.serve().failure())
    assert not stream.partitions(stream.topics.edges) + stream.partitions(stream.topics.labels)
    with socket.socket() as silent:
        silent.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{silent.getsockname()[1]}"
        with stream.process("--bootstrap", address, "--kafka=bootstrap_timeout_ms=200") as process:
            assert process.wait() == 1
    assert f"Error: cannot reach a Kafka broker at {address}" in stream.log()


def test_a_password_passes_through_and_a_refusal_ends_the_service_without_it(stream):
    stream.create().send(clique("abc"))
    login = "security_protocol=SASL_PLAINTEXT sasl_mechanism=PLAIN sasl_plain_username=warmcut"
    flags = [f"--kafka={pair}" for pair in login.split()]
    environment = os.environ | {"WARMCUT_KAFKA_SASL_PLAIN_PASSWORD": SECRET}
    with Proxy(stream.address) as proxy:
        proxy.password = SECRET
        with stream.process("--bootstrap", proxy.address, *flags, env=environment) as process:
            stream.epoch(edges=3)
            proxy.password = "changed"
            proxy.cut()
            assert process.wait(60) == 1
    assert "SaslAuthenticationFailed" in stream.log().splitlines()[-1]
    assert "bad password ***" in stream.log()
    assert SECRET not in stream.log()
    assert SECRET.encode() not in (stream.folder / "state" / "checkpoint").read_bytes()


@pytest.mark.skipif(not shutil.which("openssl"), reason="needs openssl on PATH")
def test_tls_settings_pass_through_and_an_unknown_certificate_is_refused(stream, tmp_path):
    request = (
        "req -x509 -newkey rsa:2048 -nodes -days 1 -keyout key.pem -out cert.pem -subj /CN=test"
    )
    names = ["-addext", "subjectAltName=IP:127.0.0.1,DNS:localhost"]
    subprocess.run(
        ["openssl", *request.split(), *names], cwd=tmp_path, check=True, capture_output=True
    )
    stream.create().send(clique("abc"))
    with Proxy(stream.address) as proxy:
        proxy.tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        proxy.tls.load_cert_chain(tmp_path / "cert.pem", tmp_path / "key.pem")
        serve = ["serve", *stream.flags(), "--bootstrap", proxy.address, "--dry-run=9"]
        serve.append("--kafka=security_protocol=ssl")
        assert "3 edge rows" in run(*serve, f"--kafka=ssl_cafile={tmp_path / 'cert.pem'}").output
        refused = run(*serve, "--kafka=bootstrap_timeout_ms=1000")
        assert "CERTIFICATE_VERIFY_FAILED" in refused.output
        missing = run(*serve, "--kafka=ssl_cafile=missing.pem")
        assert "missing.pem" in missing.output


def demo(tmp_path, *arguments):
    (tmp_path / "tmp").mkdir()
    return subprocess.Popen(
        [*WARMCUT, "demo", *arguments],
        env=os.environ | {"TMPDIR": str(tmp_path / "tmp")},
        stdout=subprocess.PIPE,
        text=True,
    )


def test_the_demo_finds_the_planted_clusters_and_cleans_up_on_ctrl_c(tmp_path):
    with demo(tmp_path) as process:
        seen = ""
        while not (row := re.search(r"^ +2 .* (\S+)$", seen, re.MULTILINE)):
            seen += next(process.stdout)
        process.send_signal(signal.SIGINT)
    assert float(row[1]) > 0.95
    assert not list((tmp_path / "tmp").iterdir())
    port = int(re.search(r"127\.0\.0\.1:(\d+)", seen)[1])
    with socket.create_server(("127.0.0.1", port)):
        assert process.returncode == 1


def test_the_demo_takes_a_file(tmp_path):
    rows = [f"{e['source']},{e['target']}\n" for e in clique("abcd") + clique("wxyz")]
    (tmp_path / "edges.csv").write_text("source,target\n" + "".join(rows))
    with demo(
        tmp_path, tmp_path / "edges.csv", "--stages=2", "-o", tmp_path / "out.csv"
    ) as process:
        assert "have stopped" in process.stdout.read()
    with open(tmp_path / "out.csv") as file:
        assert groups(dict(enumerate(csv.DictReader(file)))) == [set("abcd"), set("wxyz")]


def test_the_demos_agreement_is_the_adjusted_rand_index():
    first, second = np.random.default_rng(0).integers(4, size=(2, 200))
    second[:120] = first[:120]
    assert adjusted_rand_index(first, second) == pytest.approx(adjusted_rand_score(first, second))
