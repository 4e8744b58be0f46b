"""Paths in the service's messages and look-ups, and what it says has changed."""

import json
import shutil
from urllib.request import urlopen

import networkx as nx
from brokers import clique, eventually

from warmcut import LiveClustering
from warmcut.streaming.service.http.routes import serving_http

RING = [{"source": u, "target": v} for u, v in nx.ring_of_cliques(30, 5).edges]


def test_paths_are_published_and_survive_a_restart_and_a_rebuild(stream):
    stream.create().send([RING])
    with stream.process("--hierarchical", "--max-cluster-size", "3"):
        first = stream.labels(stream.epoch(nodes=150))
    assert all(label["path"][-1] == label["cluster"] for label in first.values())
    assert len({tuple(first[str(node)]["path"][:-1]) for node in range(5)}) == 1
    assert len({first[str(node)]["cluster"] for node in range(5)}) == 2

    for count, ends in (153, "abc"), (156, "xyz"):
        live = LiveClustering(text_ids=True, hierarchical=True, max_cluster_size=3)
        service = stream.serve(live).ready()
        stream.send([clique(ends)])
        labels = stream.labels(stream.epoch(nodes=count))
        service.stop()
        assert {key: labels[key] for key in first} == first
        assert not set(labels[ends[0]]["path"]) & {c for old in first.values() for c in old["path"]}
        shutil.rmtree(stream.folder / "state")


def test_look_ups_give_paths(stream):
    stream.create().send([RING])
    monitor = stream.serve(LiveClustering(text_ids=True, hierarchical=True)).ready().service.monitor
    path = stream.labels(stream.epoch(nodes=150))["7"]["path"]
    with serving_http("127.0.0.1", 0, monitor) as port:

        def get(query):
            with urlopen(f"http://127.0.0.1:{port}/{query}") as answer:
                return answer.read().decode()

        assert json.loads(get("label?node=7"))["path"] == path
        top = json.loads(get(f"members?cluster={path[0]}"))
        assert (top["path"], top["size"]) == (path[:1], len(top["members"]))
        assert set(top["members"]) > set("56789")
        assert f' in <a href="/?cluster={path[0]}">' in get("?node=7")


def test_changes_go_to_the_topic_and_the_page_ranks_them(stream):
    stream.create().send([clique(range(6)) + clique(range(10, 40))])
    monitor = stream.serve().ready().service.monitor
    ring = stream.labels(stream.epoch(nodes=36))["0"]
    assert ring.keys() == {"node", "cluster", "epoch"}
    pairs = [{"source": 1000 + 2 * pair, "target": 1001 + 2 * pair} for pair in range(50)]
    accounts = [{"source": new, "target": 0} for new in range(100, 140)]
    stream.send([pairs + accounts + clique(range(200, 205))])
    epoch = stream.epoch(nodes=181)["epoch"]
    row = {"type": "change", "epoch": epoch, "cluster": ring["cluster"], "size": 46, "joined": 40}
    row |= {"left": 0, "weight": 55, "weight_change": 40}
    assert row in stream.messages(stream.topics.events)
    eventually(lambda: monitor.changes.top()[0] == row)
    assert [event["moved"] for event in monitor.events.top()[:3]] == [5, 2, 2]
