"""Several edge topics in one graph: accounts with their cards and their devices."""

import json
import shutil
from dataclasses import replace

import pyarrow as pa
import pytest
from brokers import eventually, groups
from click.testing import CliRunner
from kafka import KafkaAdminClient
from messages import edge, envelope, read, relationship

from warmcut.cli import main
from warmcut.core.base.errors import InputError
from warmcut.streaming.live import LiveClustering
from warmcut.streaming.service.kafka.start import parse_start
from warmcut.streaming.service.records.keys import SharedKeyError
from warmcut.streaming.service.records.layout import Layout
from warmcut.streaming.service.records.scope import TopicView
from warmcut.streaming.service.settings import Input, Topics

CARDS = Input(Layout("debezium", {"source": "owner", "target": "card"}), types=("account", "card"))
DEVICES = Input(Layout(fields={"source": "user", "target": "hw"}), types=("account", "device"))


def card(op, key, owner=None, number=None):
    row = {"id": key, "owner": owner, "card": number}
    return envelope(op, row, None) if op == "d" else envelope(op, None, row)


def login(user, device, **fields):
    return {"user": user, "hw": device, **fields}


@pytest.fixture
def bank(stream):
    """`cards` and `devices` are its topics; the second has two partitions."""
    stream.cards, stream.devices = (f"{stream.topics.edges}.{n}" for n in ("cards", "devices"))
    stream.topics = Topics(f"{stream.devices}, {stream.cards}", stream.topics.labels)
    stream.by_topic = {stream.cards: CARDS, stream.devices: DEVICES}
    return stream.create(stream.devices, partitions=2)


def serve(bank, **changes):
    return bank.serve(**{"by_topic": bank.by_topic} | changes)


def nodes(bank, epoch):
    return set(bank.labels(epoch))


def test_each_topic_has_its_own_mapping_types_ids_and_rejections(bank):
    bank.create(bank.cards).send([card("c", 1, 1, 1), card("c", 2, 2, 2)], topic=bank.cards)
    bank.send([login(1, 1, id=1), login(3, 1, id=2)], topic=bank.devices)
    bank.send([login(2, 2), b"{"], 1, bank.devices)
    service = serve(bank)
    epoch = bank.epoch(edges=5)
    places = f"{bank.cards}:0", f"{bank.devices}:0", f"{bank.devices}:1"
    assert epoch["edge_offsets"] == dict.fromkeys(places, 2)
    assert bank.labels(epoch)["card:1"]["node"] == ["card", 1]
    by_key = {key: label | {"node": key} for key, label in bank.labels(epoch).items()}
    assert groups(by_key) == [
        {"account:1", "account:3", "card:1", "device:1"},
        {"account:2", "card:2", "device:2"},
    ]
    [bad] = bank.messages(bank.topics.rejected)
    assert (bad["topic"], bad["partition"], bad["offset"]) == (bank.devices, 1, 1)
    bank.send([card("d", 2)], topic=bank.cards)
    bank.epoch(edges=4)
    assert service.service.monitor.live.has_edges([f"{bank.devices}:2"]).all()
    lag = f'warmcut_topic_lag{{topic="{bank.cards}"}} 0.0'.encode()
    eventually(lambda: lag in service.service.monitor.metrics())
    with KafkaAdminClient(bootstrap_servers=bank.address) as admin:
        [committed] = admin.list_group_offsets(bank.topics.writer).values()
    offsets = {(place.topic, place.partition): at.offset for place, at in committed.items()}
    assert offsets == {(bank.cards, 0): 3, (bank.devices, 0): 2, (bank.devices, 1): 2}


def test_every_record_counts_once_after_an_old_checkpoint_or_none(bank):
    state, old = bank.folder / "state", bank.folder / "old"
    bank.create(bank.cards)
    for turn, restore in enumerate([None, None, old, "nothing", None], 1):
        bank.send([card("c", turn, 1, turn), b"["], topic=bank.cards)
        bank.send([login(1, 1)], turn % 2, bank.devices)
        if restore:
            shutil.rmtree(state)
            restore == old and shutil.copytree(old, state)
        service = serve(bank)
        bank.epoch(edges=turn + 1, total_weight=2 * turn)
        service.stop()
        turn == 1 and shutil.copytree(state, old)
    assert bank.rejected() == [(0, offset) for offset in range(1, 10, 2)]


def test_a_state_names_the_topic_whose_settings_or_records_are_other(bank):
    bank.create(bank.cards).send([card("c", 1, 1, 1)], topic=bank.cards)
    bank.send([login(1, 1)], topic=bank.devices)
    service = serve(bank)
    bank.epoch(edges=2)
    service.stop()
    other = bank.by_topic | {bank.cards: replace(CARDS, types=("user", "card"))}
    assert f"{bank.cards}.types ['account', 'card']" in str(serve(bank, by_topic=other).failure())
    bank.delete(bank.cards)
    bank.create(bank.cards)
    assert f"the topic {bank.cards!r} was recreated" in str(serve(bank).failure())


def test_one_good_topic_does_not_vouch_for_another(bank):
    bank.create(bank.cards).send([card("c", n, n, n) for n in range(200)], topic=bank.cards)
    bank.send([edge(1, 2)] * 10, topic=bank.devices)
    assert f"{bank.devices!r}, 10 of 10 records were rejected" in str(serve(bank).failure())
    assert bank.records(bank.topics.labels) == []


def test_only_the_compacted_topic_needs_keys(bank):
    bank.create(bank.cards, configs={"cleanup.policy": "compact"})
    bank.send([login(1, 1), login(1, 1)], topic=bank.devices)
    for key in 1, 2:
        bank.send([card("c", key, 1, key)], topic=bank.cards, key=b'{"id": %d}' % key)
    bank.send([None], topic=bank.cards, key=b'{"id": 1}')
    service = serve(bank)
    bank.epoch(edges=2, total_weight=3)
    bank.configure(bank.devices, {"cleanup.policy": "compact"})
    bank.send([login(2, 2)], topic=bank.devices, key=b"2")
    bank.send([login(2, 2)], topic=bank.devices, key=b"2")
    eventually(lambda: service.service.monitor.counts["reconnects"] or service.error)
    bank.send([login(2, 2)], topic=bank.devices, key=b"2")
    assert f"partition {bank.devices}:0" in str(service.failure())


def test_the_command_takes_a_table_and_an_export_for_each_topic(bank):
    bank.create(bank.cards).send([card("c", 9, 9, 9), card("d", 1)], topic=bank.cards)
    bank.send([login(5, 5, id=1)], topic=bank.devices)
    (export := bank.folder / "cards.csv").write_text("id,owner,card\n1,1,1\n2,2,2\n")
    (config := bank.folder / "warmcut.toml").write_text(f"""
        start-from = "{bank.cards}:0:1"
        [topic."{bank.cards}"]
        format = "debezium"
        source-type = "account"
        target_type = "card"
        field = {{source = "owner", target = "card"}}
        initial = {json.dumps(str(export))}
        initial-column = {{source = "owner", target = "card", id = "id"}}
    """)
    own = "source-type=account", "target-type=device", "field.source=user", "field.target=hw"
    flags = ["--config", str(config), *(f"--topic={bank.devices}.{setting}" for setting in own)]
    shown = CliRunner().invoke(main, ["serve", *bank.flags(), *flags, "--dry-run", "5"]).output
    assert f"insert source=account:5 target=device:5 id={bank.devices}:1" in shown
    with bank.process(*flags):
        epoch = bank.epoch(edges=2, rows=4)
    labels = bank.labels(epoch)
    clustered = {key for key, label in labels.items() if label["cluster"] >= 0}
    assert clustered == {"account:2", "card:2", "account:5", "device:5"}
    status = json.loads(CliRunner().invoke(main, ["status", *bank.flags(), "--json"]).output)
    assert status["published"]["lag"] == 0
    assert "problem" not in {finding["level"] for finding in status["findings"]}


@pytest.mark.parametrize(
    ("flags", "said"),
    [
        ("--topic c.format=plain", "must begin with one of the edge topics, a, b"),
        ("--topic a.colour=red", "has no setting 'colour'"),
        ("--topic a.format=xml", "'xml'"),
        ("--topic a.source-type=x --topic a.target-type=y", "'b' needs a source-type"),
        ("--source-type x --target-type y --topic a.source-type=x:y", "must not hold ':'"),
        ("--initial f.csv --start-from earliest", "TOPIC.initial=FILE"),
        ("--topic a.initial=f.csv", "needs --start-from"),
    ],
)
def test_settings_that_make_no_sense_are_refused(stream, flags, said):
    result = CliRunner().invoke(
        main, ["serve", *stream.flags(), "--edges-topic=b,a", *flags.split()]
    )
    assert result.exit_code
    assert said in result.output


def test_one_topic_keeps_its_node_types_and_plain_ids(stream):
    stream.create().send([edge(1, 1, id=7)])
    flags = ["serve", *stream.flags(), "--dry-run=1", "--source-type=user", "--target-type=item"]
    assert "insert source=user:1 target=item:1 id=7" in CliRunner().invoke(main, flags).output


def test_names_and_offsets_of_several_topics():
    assert parse_start("a.b:0:7, c:1:9") == {"a.b:0": 7, "c:1": 9}
    assert parse_start("1970-01-01T00:01:30") == 90
    for names in "a,", "a,labels.events":
        with pytest.raises(InputError):
            Topics(names)


def graph_and_views(*types):
    live = LiveClustering(text_ids=True)
    return live, *(TopicView(live, name, own) for name, own in zip("ab", types, strict=True))


def test_arrow_and_json_agree_on_an_id_within_its_topic():
    def arrow(ids):
        table = pa.table({"source": [1, 2], "target": [3, 4], "id": ids})
        with pa.ipc.new_stream(sink := pa.BufferOutputStream(), table.schema) as writer:
            writer.write(table)
        return sink.getvalue().to_pybytes()

    for ids in [7, None], [7.0, None], pa.array(["7", None]).dictionary_encode():
        _, a, b = graph_and_views(None, None)
        read([arrow(ids)], live=a)
        read([edge(5, 6, id=7)], live=b)
        assert read([{"op": "delete", "id": 7}], live=a) == ({"2-4": 1, "5-6": 1}, [])


def test_a_key_is_shared_only_within_its_topic():
    def create(view):
        return read([card("c", 1, 1, 2)], CARDS.layout, view, {"latest": []})

    _, a, b = graph_and_views(None, None)
    create(a)
    assert create(b) == ({"1-2": 2}, [])
    with pytest.raises(SharedKeyError):
        create(b)


def test_a_renamed_node_takes_along_its_edges_from_every_topic():
    live, knows, owns = graph_and_views(("person", "person"), ("person", "card"))
    layout = Layout("neo4j", {"source": "start.keys.Person.0.id", "target": "end.keys.Person.0.id"})
    read([relationship("c", "5:1", "b", after={})], layout, knows)
    read([edge("A", "B", id=1)], live=owns)
    state = {"before": {"properties": {"id": "A"}}, "after": {"properties": {"id": "Z"}}}
    read([{"event": {"eventType": "n", "labels": ["Person"], "state": state}}], layout, knows)
    edges = {(name, other) for name, other, *_ in live.edges_at(("person", "Z"))}
    assert edges == {("a:5:1", ("person", "B")), ("b:1", ("card", "B"))}
    assert ("person", "A") not in live
