"""`warmcut status`, the service's log, and the alert rules."""

import csv
import json
import re
import sys
from pathlib import Path
from subprocess import run

from brokers import clique, eventually
from click.testing import CliRunner

from warmcut.cli import main

A, B = range(5), ["=a", "b", "c"]


def status(*flags):
    return CliRunner().invoke(main, ["status", *map(str, flags)], catch_exceptions=False)


def levels(result):
    return {found["subject"]: found["level"] for found in json.loads(result.stdout)["findings"]}


def rows(path):
    return list(csv.DictReader(path.read_text().splitlines()))


def test_a_state_folder_and_its_exports(stream, tmp_path):
    stream.create().send([clique(A), clique(B)])
    service = stream.serve()
    labels = stream.labels(stream.epoch(nodes=8))
    service.stop()
    exports = "--export-graph", tmp_path / "graph.csv", "--export-labels", tmp_path / "labels.csv"
    result = status("--state", tmp_path / "state", *exports)
    assert result.exit_code == 0
    assert re.search(r"nodes +8\n +edges +13\n +total weight +13\n +clusters +2\n", result.stdout)
    assert len(rows(tmp_path / "graph.csv")) == 13
    saved = {row["node"].lstrip("'"): int(row["cluster"]) for row in rows(tmp_path / "labels.csv")}
    assert saved == {key: label["cluster"] for key, label in labels.items()}
    assert "there is no checkpoint" in status("--state", tmp_path).stderr
    assert "give --state" in status().stderr


def test_a_running_deployment_by_its_own_settings_file(stream, tmp_path):
    stream.create(configs={"retention.ms": "172800000"}).send([clique(A), clique(B)])
    service = stream.serve(backup=(backup := (tmp_path / "backup").as_uri()), backup_interval=0.1)
    epoch = stream.epoch(nodes=8)
    (config := tmp_path / "warmcut.toml").write_text(
        f'bootstrap = "{stream.address}"\nlabels-topic = "{stream.topics.labels}"\ninterval = 5'
    )
    result = status("--config", config, "--json", "--export-labels", tmp_path / "labels.csv")
    published = json.loads(result.stdout)["published"]
    assert (published["edges"], published["lag"], published["epoch"]) == (13, 0, epoch["epoch"])
    assert levels(result) == {
        **dict.fromkeys(["service", "permissions", "compaction"], "ok"),
        **dict.fromkeys(["retention", "replication"], "warning"),
    }
    assert len(rows(tmp_path / "labels.csv")) == 8
    eventually(lambda: list(tmp_path.glob("backup/*/*")))
    service.stop()
    result = status("--config", config, "--json", "--backup", backup)
    assert json.loads(result.stdout)["backup"]["edges"] == 13
    assert (levels(result)["retention"], levels(result)["backup"]) == ("ok", "ok")
    assert status("--config", config, "--backup", tmp_path.as_uri()).exit_code == 1
    assert "needs a checkpoint" in status("--config", config, "--export-graph", "g.csv").stderr


def test_json_logs_down_to_the_last_line(stream):
    stream.create().send([clique(A)])
    with stream.process("--log-format", "json") as process:
        stream.epoch(nodes=5)
        eventually(lambda: '"nodes": 5' in stream.log())
        second = [sys.executable, "-m", "warmcut", "serve", *stream.flags(), "--log-format", "json"]
        ended = run([*second, "--log-level", "error"], capture_output=True)
        process.terminate()
        process.wait()
    lines = [json.loads(line) for line in stream.log().splitlines()]
    assert (lines[-1]["level"], lines[-1]["message"]) == ("info", "stopped")
    assert ended.returncode == 1
    assert "another instance is running" in json.loads(ended.stderr)["message"]


def test_the_alert_rules_name_metrics_that_there_are(stream, tmp_path):
    stream.create().send([clique(A)])
    service = stream.serve(backup=tmp_path.as_uri())
    epoch = stream.epoch(nodes=5)

    def metrics():
        lines = service.service.monitor.metrics().decode()
        return dict(re.findall(r"^(warmcut_\w+) (.*)$", lines, re.MULTILINE))

    eventually(lambda: float(metrics()["warmcut_commit_timestamp_seconds"]) >= epoch["time"])
    rules = (Path(__file__).parents[3] / "examples/alerts.yaml").read_text()
    assert set(re.findall(r"warmcut_\w+", rules)) <= metrics().keys()
