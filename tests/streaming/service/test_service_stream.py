"""The service against a broker: what it publishes while all goes well."""

import json
import threading

import pyarrow.parquet as pq
import pytest
from brokers import clique, eventually, groups
from kafka import KafkaProducer

from warmcut.streaming.live import LiveClustering
from warmcut.streaming.service.follower import Follower
from warmcut.streaming.service.kafka.publisher import Publisher

LEFT, RIGHT = [1, 2, 3, 4, 5], ["a", "b", "c", "007", "é"]
TWO_CLIQUES = [*clique(LEFT), *clique(RIGHT), {"source": 1, "target": "a"}]


def test_an_epoch_is_labels_and_then_its_event(stream):
    stream.create(partitions=2).create(stream.topics.labels, partitions=3)
    stream.send(TWO_CLIQUES[:7], partition=0)
    stream.send([TWO_CLIQUES[7:], b"{", {"source": "1", "target": 2, "weight": 0.5}], partition=1)
    stream.serve()
    epoch = stream.epoch(epoch=1, nodes=10, edges=21, total_weight=21.5, k=2)
    labels = stream.labels(epoch)
    assert groups(labels) == [set(RIGHT), set(LEFT)]
    assert labels["2"] | {"node": 2} == {"node": 2, "cluster": labels["1"]["cluster"], "epoch": 1}
    assert len(stream.records(stream.topics.labels)) == 10
    (bad,) = stream.messages(stream.topics.rejected)
    assert (bad["partition"], bad["offset"], bad["value"]) == (1, 1, "{")
    assert "JSON" in bad["reason"]
    (committed,) = stream.admin.list_group_offsets({stream.topics.writer: None}).values()
    assert {place.partition: at.offset for place, at in committed.items()} == {0: 7, 1: 3}


def test_many_labels_go_where_other_clients_would_put_their_keys(stream):
    stream.create().create(stream.topics.labels, partitions=2)
    stream.send([[{"source": f"{n:0400}", "target": n % 7} for n in range(1500)]])
    stream.serve()
    assert len(stream.labels(stream.epoch(nodes=1507))) == 1507
    for record in stream.records(stream.topics.labels)[::100]:
        assert (
            stream.producer.send(record.topic, None, record.key).get().partition == record.partition
        )


def test_a_labels_topic_that_a_reader_created_is_made_compacted(stream):
    stream.create().create(stream.topics.labels).serve().ready()
    eventually(lambda: stream.setting(stream.topics.labels, "cleanup.policy") == "compact")


def test_labels_and_rejections_keep_to_the_message_size_of_their_topics(stream):
    for topic in stream.topics.labels, stream.topics.rejected:
        stream.create(topic, configs={"max.message.bytes": "20000"})
    star = [{"source": "hub", "target": leaf} for leaf in range(2000)]
    stream.create().send([star, b"\1" * 50_000])
    stream.serve()
    assert len(stream.labels(stream.epoch(epoch=1))) == 2001
    (bad,) = stream.messages(stream.topics.rejected)
    assert bad["truncated"]
    assert set(bad["value"]) == {"\1"}


def test_a_merge_of_more_clusters_than_fit_a_message_comes_in_parts(stream):
    merge = {"type": "merge", "cluster": 0, "moved": 200_000, "from": list(range(200_000))}

    class AddsTheMerge(Publisher):
        def write_events(self, update):
            update.events, update.changes = [merge] if update.epoch else [], []
            super().write_events(update)

    stream.create().send(clique(LEFT))
    stream.serve(publisher=AddsTheMerge)
    stream.epoch(epoch=1)
    *parts, _ = stream.messages(stream.topics.events)
    assert [cluster for part in parts for cluster in part["from"]] == merge["from"]


def test_only_changes_are_published_and_a_node_that_leaves_gets_a_tombstone(stream):
    stream.create().send(TWO_CLIQUES)
    stream.serve()
    stream.epoch(edges=21)
    stream.send([[{"source": 1, "target": 2}, {"op": "delete_node", "source": "c"}]])
    epoch = stream.epoch(nodes=9)
    assert [(r.key, r.value) for r in stream.records(stream.topics.labels)[10:]] == [(b"c", None)]
    stream.send([{"source": 8, "target": 9, "op": "delete"}])
    assert stream.epoch(absent_deletes=1)["label_offsets"] == epoch["label_offsets"]


def test_a_new_node_gets_a_provisional_label_and_then_a_settled_one(stream):
    stream.create().send(TWO_CLIQUES)
    service = stream.serve(interval=3600)
    first = stream.labels(stream.epoch(epoch=1))
    stream.send([{"source": "new", "target": 3}])
    label = eventually(lambda: stream.labels().get("new"))
    settled = {"node": "new", "cluster": first["3"]["cluster"]}
    assert label == settled | {"epoch": 1, "provisional": True}
    assert len(stream.epochs()) == 1
    service.controls.refilter = True
    epoch = stream.epoch(epoch=2, refilterings=stream.epochs()[0]["refilterings"] + 1)
    assert stream.labels(epoch) == first | {"new": settled | {"epoch": 2}}


def test_births_and_deaths_under_a_window_with_typed_nodes(stream, tmp_path):
    def shoppers(ids, time):
        return [{"source": user, "target": ids[0], "time": time} for user in ids]

    stream.create().send([shoppers(range(4), 10)])
    live = LiveClustering(window=50, source_type="user", target_type="item", text_ids=True)
    service = stream.serve(live, export_features=tmp_path / "features.parquet")
    old = stream.labels(stream.epoch(nodes=5, k=1))
    assert old["user:0"]["node"] == ["user", 0]
    stream.send([shoppers(range(4, 7), 40)])
    stream.epoch(nodes=9, k=2)
    stream.send([shoppers(range(4, 7), 70)])
    labels = stream.labels(stream.epoch(nodes=4, k=1))
    assert labels.keys() == {"item:4", "user:4", "user:5", "user:6"}
    events = [(e["type"], e.get("cluster")) for e in stream.messages(stream.topics.events)]
    assert ("birth", labels["item:4"]["cluster"]) in events
    assert events[-2:] == [("death", old["item:0"]["cluster"]), ("epoch", None)]
    service.stop()
    assert len(pq.read_table(tmp_path / "features.parquet")) == 4


def test_a_backlog_is_not_clustered_before_its_first_epoch(stream, monkeypatch):
    live = LiveClustering(text_ids=True)
    stats, asked = live.stats, []
    monkeypatch.setattr("warmcut.streaming.service.session._HEARTBEAT_SECONDS", 0)
    monkeypatch.setattr(live, "stats", lambda: asked.append(live.epoch) or stats())
    stream.create().send(TWO_CLIQUES)
    stream.serve(live, options={"max_poll_records": 5})
    stream.epoch(edges=21)
    assert set(asked) == {1}


def test_a_hub_is_left_out_and_named(stream):
    stream.create().send(TWO_CLIQUES + [{"source": "null", "target": n} for n in LEFT + RIGHT])
    stream.serve(LiveClustering(max_degree=8, text_ids=True))
    assert stream.epoch(edges=21, k=2)["hubs"] == ["null"]


def test_partitions_added_later_are_read(stream):
    stream.create().send(clique(LEFT))
    stream.serve()
    stream.epoch(edges=10)
    stream.admin.create_partitions({stream.topics.edges: 2})
    stream.send(clique(RIGHT), partition=1)
    assert stream.epoch(edges=20, total_weight=20)["edge_offsets"] == {"0": 10, "1": 10}


def test_aborted_input_does_not_count(stream):
    topic = stream.create().topics.edges
    with KafkaProducer(bootstrap_servers=stream.address, transactional_id=topic) as producer:
        producer.init_transactions()
        for nodes, end in (RIGHT, producer.abort_transaction), (LEFT, producer.commit_transaction):
            producer.begin_transaction()
            producer.send(topic, json.dumps(clique(nodes)).encode()).get()
            end()
    stream.serve()
    assert groups(stream.labels(stream.epoch(total_weight=10))) == [set(LEFT)]


def test_a_second_sink_catches_up_without_holding_the_stream(stream):
    class Database:
        def __init__(self):
            self.stored, self.is_up = {}, threading.Event()

        def write(self, labels):
            if not self.is_up.is_set():
                raise ConnectionError("away")
            self.stored |= labels

        def close(self):
            self.is_up.clear()

    stream.create().send(TWO_CLIQUES)
    with Follower(database := Database()) as follower:
        service = stream.serve(followers=[follower])
        stream.epoch(nodes=10)
        stream.send([{"op": "delete_node", "source": 5}])
        labels = stream.labels(stream.epoch(nodes=9))
        database.is_up.set()
        expected = {label["node"]: label["cluster"] for label in labels.values()} | {5: None}
        eventually(lambda: database.stored == expected)
        service.stop()
    with Follower(database := Database()) as follower:
        database.is_up.set()
        stream.serve(followers=[follower])
        eventually(lambda: database.stored == expected)


@pytest.mark.parametrize("is_running", [False, True])
def test_a_new_state_that_rejects_nearly_all_stops_and_names_the_fields(stream, is_running):
    service = stream.create().serve().ready() if is_running else stream.create()
    stream.send([{"from": 1, "to": 2}] * 20)
    failure = str((service if is_running else stream.serve()).failure())
    assert "Expected the fields 'source' and 'target'" in failure
    assert "saw 'from', 'to'" in failure
    assert bool(stream.partitions(stream.topics.labels)) == is_running


def test_a_state_that_has_worked_goes_on_through_any_number_of_bad_records(stream, caplog):
    stream.create().send([{"from": 1, "to": 2}] * 20 + clique(LEFT))
    stream.serve()
    stream.epoch(edges=10)
    stream.send([{"from": 1, "to": 2}] * 200)
    stream.caught_up()
    assert len(stream.rejected()) == 220
    assert "saw 'from', 'to'" in caplog.text
