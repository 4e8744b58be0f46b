"""What was stored in format 1 opens whole, and goes on."""

import base64
import json
import pickle
import shutil

import pytest
from brokers import clique, groups
from click.testing import CliRunner
from stored import FOLDER, clusters, contents, go_on, measures, name_of, recorded

from warmcut import LiveClustering
from warmcut.cli import main
from warmcut.streaming.service.settings import Topics
from warmcut.streaming.snapshot import Snapshot

pytest_plugins = ["database_hosts"]

LIVE_GRAPHS = sorted(path.stem for path in FOLDER.glob("*.warmcut"))


@pytest.fixture(params=["as it is", "saved again"])
def load(request, tmp_path):
    def load(name):
        live = LiveClustering.load(FOLDER / f"{name}.warmcut")
        if request.param == "as it is":
            return live
        live.save(tmp_path / name)
        return LiveClustering.load(tmp_path / name)

    return load


@pytest.mark.parametrize("name", LIVE_GRAPHS)
def test_a_live_graph_opens_whole_and_goes_on(load, name):
    live, told = load(name), recorded(name)
    assert contents(live) == told["contents"]
    for kind, values in measures(live).items():
        assert values == pytest.approx(told["measures"][kind], abs=2e-6)
    assert clusters(live) == told["clusters"]
    assert list(go_on(live)) == told["later"]


@pytest.mark.parametrize("name", ["plain", "k", "window", "edge_ids", "text_ids", "hubs"])
def test_clear_clusters_keep_their_ids_and_retired_ones_stay_retired(load, name):
    live, told = load(name), recorded(name)["clusters"]
    live.add_edges(*zip(*[(200, 201), (201, 202), (200, 202)], strict=True), time=119)
    labels = {name_of(node): label for node, label in live.recluster().to_dict().items()}
    if name != "k":
        assert labels["200"] >= told["next_cluster"]
    kept = [node for node in ("1", "12", "22", "41") if labels[node] == told["labels"][node]]
    assert len(kept) >= (3 if name == "k" else 4)  # with k given, the island needs a place


def test_a_pickled_graph_opens_whole():
    live, told = pickle.loads((FOLDER / "hubs.pickle").read_bytes()), recorded("hubs")
    assert (contents(live), clusters(live)) == (told["contents"], told["clusters"])


def test_the_callers_own_data_is_kept():
    snapshot = Snapshot.read(FOLDER / "plain.warmcut")
    assert snapshot.metadata == {"offsets": {"edges": [5]}}
    assert {name: (a.dtype, a.shape, a.tolist()) for name, a in snapshot.arrays.items()} == {
        "grid": ("int16", (2, 3), [[0, 1, 2], [3, 4, 5]]),
        "no.rows": ("float64", (0, 2), []),
    }


def put_back(stream, checkpoint, records):
    """The topics and the state folder, as they were left."""
    names = stream.topics
    stream.delete(*records)  # an earlier case's
    stream.create().create(names.events).create(names.rejected)
    for topic in names.labels, names.progress:
        stream.create(topic, configs={"cleanup.policy": "compact"})
    for topic, messages in records.items():
        for key, value in ([part and base64.b64decode(part) for part in m] for m in messages):
            stream.producer.send(topic, value, key, partition=0)
    stream.producer.flush()
    (stream.folder / "state").mkdir()
    shutil.copy(FOLDER / f"{checkpoint}.checkpoint", stream.folder / "state/checkpoint")


@pytest.mark.parametrize("checkpoint", ["last", "earlier"])
def test_a_service_that_is_upgraded_in_place_keeps_its_cluster_ids(stream, checkpoint):
    told, stream.topics = recorded("service"), Topics("follows", "communities")
    options = {"text_ids": True, "window": 1000, "ignore_nodes": ["77"], "max_degree": 50}
    put_back(stream, checkpoint, told["records"])
    service = stream.serve(LiveClustering(**options)).ready()
    stream.send([clique(range(60, 65), time=4)])
    epoch = stream.epoch(told["epoch"]["epoch"], total_weight=told["epoch"]["total_weight"] + 10)
    service.stop()
    stream.serve(LiveClustering(**options)).ready().stop()

    labels = stream.labels()
    new = {key: labels.pop(key) for key in labels.keys() - told["labels"].keys()}
    assert labels == told["labels"]
    assert groups(new) == [set(range(60, 65))]
    assert new["60"]["cluster"] > max(label["cluster"] for label in labels.values())
    assert epoch["rows"] == told["epoch"]["rows"] + 10
    assert len(stream.rejected()) == 1


@pytest.mark.parametrize(("fixture", "name"), [("lady", "ladybug"), ("falkor", "falkordb")])
def test_a_database_state_catches_up_with_the_same_cluster_ids(request, fixture, name, tmp_path):
    host, told = request.getfixturevalue(fixture), recorded(name)
    if name == "falkordb":
        host.graph = host.server.client.select_graph("people")
    host.two_cliques().knows([(10, 8)])
    attached = host.project().resume(shutil.copy(FOLDER / f"{name}.sync", tmp_path))
    report, labels = attached.sync(), dict(told["labels"])
    assert (report.epoch, report.added, report.removed) == (told["epoch"] + 1, 1, 0)
    assert host.stored("community") == labels | {10: labels[8]}


def test_the_sync_command_takes_up_its_state(lady, tmp_path):
    host, state = type(lady)(tmp_path / "db"), shutil.copy(FOLDER / "ladybug.sync", tmp_path)
    host.two_cliques().close()
    options = ["--state", state, "--property", "community", "--resolution", "1.25", "--seed", "3"]
    for written in 10, 0:
        run = CliRunner().invoke(main, ["ladybug", "sync", host.path, "Knows", *options])
        assert json.loads(run.stdout)["written"] == written
    host.open()
    assert host.stored("community") == dict(recorded("ladybug")["labels"])
    host.close()
