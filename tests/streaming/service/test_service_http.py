"""The HTTP port: metrics, probes, look-ups and the status page."""

import json
import os
import shutil
import subprocess
from http.client import HTTPConnection
from urllib.parse import urlencode

import pytest
from brokers import Stream, clique, eventually
from prometheus_client.parser import text_string_to_metric_families

from warmcut.streaming.service.http.routes import serving_http

MARKUP = '"><img src=x onerror="document.title=1"><script>document.title=2</script>'
LEFT, RIGHT = [MARKUP, "a/b c&d", 2**70, "007"], [1, 2, 3, 4, 5]


@pytest.fixture(scope="module")
def served(broker, tmp_path_factory):
    stream = Stream(broker, tmp_path_factory.mktemp("http")).create()
    stream.send([*clique(LEFT), *clique(RIGHT), b"bad"])
    monitor = stream.serve().ready().service.monitor
    labels = stream.labels(stream.epoch(edges=16))
    eventually(lambda: monitor.epochs)
    with serving_http("127.0.0.1", 0, monitor) as port:
        yield port, labels, monitor.live
    stream.close()


def get(port, path, method="GET", headers=None, **query):
    connection = HTTPConnection("127.0.0.1", port)
    connection.request(method, f"{path}?{urlencode(query)}", headers=headers or {})
    with connection.getresponse() as answer:
        text = answer.read().decode()
    return answer.status, json.loads(text) if "json" in answer.headers["Content-Type"] else text


def test_metrics(served):
    families = text_string_to_metric_families(get(served[0], "/metrics")[1])
    values = {sample.name: sample.value for family in families for sample in family.samples}
    expected = {"lag": 0, "edge_rows_total": 16, "rejected_records_total": 1, "clusters": 2}
    assert {name: values[f"warmcut_{name}"] for name in expected} == expected
    assert {f"warmcut_{name}" for name in ("edges_per_second", "drift", "churn")} <= values.keys()
    assert values["warmcut_epoch_seconds"] > 0


def test_look_ups_agree_with_the_labels_topic_and_keep_ids_as_text(served):
    port, labels, live = served
    for key, label in labels.items():
        assert get(port, "/label", node=key)[1]["cluster"] == label["cluster"]
    members = get(port, "/members", cluster=labels["007"]["cluster"])[1]
    assert (members["size"], set(members["members"])) == (4, set(map(str, LEFT)))
    similar = get(port, "/similar", node=1, n=4)[1]["similar"]
    assert [near["node"] for near in similar] == [str(node) for node, _ in live.similar(1, 4)]
    assert any(get(port, "/features", node=1)[1]["features"])
    assert sorted(get(port, "/status")[1]["sizes"].values()) == [4, 5]


def test_probes_and_bad_requests(served):
    port = served[0]
    assert get(port, "/health")[0] == get(port, "/ready")[0] == 200
    assert get(port, "/label", node=7)[0] == get(port, "/members", cluster=99)[0] == 404
    assert get(port, "/state")[0] == 404
    assert get(port, "/label")[0] == get(port, "/similar", node=1, n=-1)[0] == 400
    assert get(port, "/label", method="POST", node=1)[0] == 501
    assert get(port, "/label", headers={"Host": "other.example"}, node=1)[0] == 403


def test_the_page_escapes_ids(served):
    port, labels, _ = served
    for query in {"node": MARKUP}, {"node": MARKUP + "?"}, {"cluster": labels["007"]["cluster"]}:
        page = get(port, "/", **query)[1]
        assert "&lt;script&gt;" in page
        assert "<script" not in page
        assert "<img" not in page


@pytest.mark.skipif(not shutil.which("chromium"), reason="needs chromium on PATH")
def test_the_page_in_a_browser(served, tmp_path):
    flags = "headless disable-gpu disable-quic no-first-run disable-background-networking"
    flags += " disable-component-update disable-sync dump-dom"
    flags += " no-sandbox" * (os.geteuid() == 0)
    url = f"http://127.0.0.1:{served[0]}/?{urlencode({'node': MARKUP})}"
    command = ["chromium", *(f"--{flag}" for flag in flags.split()), f"--user-data-dir={tmp_path}"]
    page = subprocess.run([*command, url], capture_output=True, text=True, timeout=60).stdout
    assert "<title>warmcut: ready</title>" in page
    assert "&lt;/script&gt;</bdi></a> is in cluster" in page
    assert page.count("<polyline") == 2
    assert "<img" not in page.replace(MARKUP.replace('"', "&quot;"), "")
