"""Change events of Debezium and Neo4j as edges. No broker is needed."""

import random

import pytest
from messages import NOW, edge, envelope, read, records, relationship

from warmcut.adapters.files.read import read_edges
from warmcut.adapters.options import GraphOptions
from warmcut.core.base.errors import InputError
from warmcut.streaming.live import LiveClustering
from warmcut.streaming.service.checkpoints import ServiceState
from warmcut.streaming.service.errors import ServiceError
from warmcut.streaming.service.export import load_export
from warmcut.streaming.service.records.decoder import Decoder
from warmcut.streaming.service.records.keys import SharedKeyError
from warmcut.streaming.service.records.layout import Layout

FOLLOWS = Layout("debezium", {"source": "a", "target": "b"})


def test_debezium_rows_are_followed_by_their_id():
    first, second = {"id": 1, "a": 1, "b": 2, "weight": "2.50"}, {"id": 2, "a": 2, "b": 1}
    messages = [
        *[envelope("r", after=row) for row in (first, second, first)],
        {"schema": {}, "payload": envelope("c", after={"id": 3, "a": 3, "b": 4})},
        envelope("u", after={"id": 3, "a": 3, "b": 5, "weight": 4}),
        envelope("d", before={"id": 2, "a": 0, "b": None}),  # the default replica identity
        ({"id": 2}, None),
        {"schema": None, "payload": None},
        {"op": "m", "message": {}},
    ]
    assert read(messages, FOLLOWS) == ({"1-2": 2.5, "3-5": 4}, [])


def test_debezium_rows_without_an_id_go_by_primary_key_or_by_their_old_values():
    there, back = {"a": 1, "b": 2}, {"a": 2, "b": 1}
    keyed = [
        *[(row, envelope("r", after=row)) for row in (there, back, there)],
        (there, envelope("u", after=there | {"weight": 5})),
        ({"schema": {}, "payload": back}, envelope("d", before=back)),
    ]
    keyless = [
        *[envelope("c", after=row) for row in (there, back)],
        envelope("u", there, there | {"weight": 5}),
        envelope("d", back),
    ]
    assert read(keyed, FOLLOWS) == read(keyless, FOLLOWS) == ({"1-2": 5}, [])


def test_debezium_events_that_cannot_be_applied_are_rejected():
    messages = [envelope("t"), envelope("u", after={"a": 1, "b": 2}), envelope("c"), envelope("x")]
    reasons = [rejection.reason for rejection in read(messages, FOLLOWS)[1]]
    for reason, word in zip(reasons, ["truncated", "primary key", "after", "op"], strict=True):
        assert word in reason


def test_a_filter_drops_rows_that_leave_it_and_ignores_other_tables():
    layout = Layout("debezium", FOLLOWS.fields, {"source.table": ["follows"], "on": ["true"]})
    rows = [{"id": i, "a": 0, "b": i, "on": True} for i in (1, 2, 3)]
    messages = [
        *[envelope("c", after=row) for row in rows],
        envelope("u", after=rows[0] | {"on": False}),
        envelope("d", before={"id": 2}, table="users"),
        envelope("d", before={"id": 3}),
    ]
    assert read(messages, layout) == ({"0-2": 1}, [])


def test_change_events_are_timed_by_their_commit():
    old = envelope("c", after={"id": 1, "a": 1, "b": 2}, ts_ms=(NOW - 100) * 1000)
    new = envelope("c", after={"id": 2, "a": 3, "b": 4})
    assert read([old, new], FOLLOWS, window=60) == ({"3-4": 1}, [])


def test_neo4j_relationship_events():
    extended = {"weight": {"type": "F64", "F64": 1.5, "I64": None}}
    messages = [
        relationship("c", "5:1", "b", after={"weight": 2}),
        relationship("c", "5:2", "b", after={}),
        relationship("CREATE", "5:3", "c", after=extended, eventType="RELATIONSHIP"),
        relationship("c", "5:4", "d", after={}, type="BLOCKS"),
        relationship("u", "5:1", "b", {"weight": 2}, {"weight": 7}),
        relationship("u", "5:1", "b", {"note": "x"}, {"note": "y"}, mode="DIFF"),
        relationship("d", "5:2", "b", before={}),
        {"event": {"eventType": "n", "operation": "c", "elementId": "e"}},
    ]
    knows = {"type": ["KNOWS"]}
    expected = ({"a-b": 7, "a-c": 1.5}, [])
    assert read(messages, Layout("neo4j", where=knows)) == expected
    assert read(messages, Layout("neo4j", where=knows), window=60) == expected
    keys = {"source": "start.keys.Person.0.id", "target": "end.keys.Person.0.id"}
    assert read(messages, Layout("neo4j", keys, knows))[0] == {"A-B": 7, "A-C": 1.5}
    assert "Neo4j" in read([edge(1, 2)], Layout("neo4j"))[1][0].reason


ROW = {"id": 7, "a": 1, "b": 2}
FLAT = Layout(fields=FOLLOWS.fields)
UNSENT = "__debezium_unavailable_value"


def with_schema(message, **columns):
    fields = [{"field": name, **kind} for name, kind in columns.items()]
    if "op" in message:
        fields = [{"field": side, "fields": fields} for side in ("before", "after")]
    return {"schema": {"type": "struct", "fields": fields}, "payload": message}


def decimal(scale):
    return {"name": "org.apache.kafka.connect.data.Decimal", "parameters": {"scale": str(scale)}}


def test_a_default_that_may_stand_for_null_is_pointed_out_once(caplog):
    nullable = {"optional": True, "default": 0}
    message = with_schema(envelope("c", after={"a": 1, "boss": 0}), boss=nullable, unread=nullable)
    read([message] * 2, Layout("debezium", {"source": "a", "target": "boss"}))
    (said,) = caplog.messages
    assert "'boss'" in said
    assert "replace.null.with.default" in said


def test_decimals_are_read_by_their_schema():
    free = {"name": "io.debezium.data.VariableScaleDecimal"}
    first = envelope("c", after={"a": "EQ==", "b": "/tQ=", "weight": "APo="})
    second = envelope("c", after={"a": 1, "b": 2, "weight": {"scale": 1, "value": "BQ=="}})
    broken = envelope("c", after={"a": 1, "b": 2, "weight": "?"})
    messages = [
        with_schema(first, a=decimal(0), b=decimal(0), weight=decimal(2)),
        with_schema(second, weight=free),
        with_schema(broken, weight=decimal(2)),
    ]
    pairs, (rejection,) = read(messages, FOLLOWS)
    assert pairs == {"-300-17": 2.5, "1-2": 0.5}
    assert "'weight' holds no usable" in rejection.reason


@pytest.mark.parametrize(
    ("name", "per_day"),
    [
        ("io.debezium.time.Date", 1),
        ("io.debezium.time.Timestamp", 86_400 * 10**3),
        ("io.debezium.time.MicroTimestamp", 86_400 * 10**6),
        ("io.debezium.time.NanoTimestamp", 86_400 * 10**9),
        ("org.apache.kafka.connect.data.Date", 1),
        ("org.apache.kafka.connect.data.Timestamp", 86_400 * 10**3),
    ],
)
def test_times_are_read_in_the_unit_of_their_schema(name, per_day):
    rows = [{"a": 0, "b": age, "time": (NOW // 86_400 - age) * per_day} for age in (9, 7, 1)]
    messages = [with_schema(envelope("c", after=row), time={"name": name}) for row in rows]
    assert read(messages, FOLLOWS, window="7d") == ({"0-1": 1, "0-7": 1}, [])


@pytest.mark.parametrize(
    ("key", "other"),
    [
        ({"id": 7}, {"id": 8}),
        ({"link": 8}, {"link": 7}),
        ({"tenant": 1, "id": 7}, {"tenant": 2, "id": 7}),
        ({"a": 1, "b": 2}, {"a": 3, "b": 4}),
        (b"Struct{link=7}", b"Struct{link=8}"),
        (b"Struct{tenant=a,b,id=7}", b"Struct{tenant=a,id=7}"),
    ],
)
@pytest.mark.parametrize("delete", [None, envelope("d", {"id": 0, "a": 0, "b": 0})])
def test_an_edge_is_known_by_the_whole_key(key, other, delete):
    messages = [(key, envelope("c", after=ROW)), (other, envelope("c", after=ROW | {"a": 3}))]
    assert read(messages, FOLLOWS) == ({"1-2": 1, "2-3": 1}, [])
    assert read([*messages, (key, delete)], FOLLOWS) == ({"2-3": 1}, [])


@pytest.mark.parametrize("layout", [FLAT, FOLLOWS])
@pytest.mark.parametrize("last", [None, ROW | {"__deleted": "true"}, ROW | {"b": None}])
def test_flattened_rows_are_replaced_and_deleted(layout, last):
    messages = [({"id": 7}, ROW), ({"id": 7}, ROW | {"weight": 2, "__deleted": "false"})]
    assert read(messages, layout) == ({"1-2": 2}, [])
    assert read([*messages, ({"id": 7}, last)], layout) == ({}, [])


def test_flattened_rows_with_our_own_field_names_or_a_schema():
    assert read([edge(1, 2, id=7), edge(1, 2, id=7, __deleted="true")]) == ({}, [])
    key, row = with_schema({"a": 1, "b": 2}), with_schema({"a": 1, "b": 2})
    assert read([(key, row), (key, row)], FLAT) == ({"1-2": 1}, [])
    assert read([(key, row), (key, None)], FLAT) == ({}, [])


def test_the_key_of_a_plain_edge_does_not_name_it():
    pair = {"source": 1, "target": 2}
    pairs, rejections = read([(pair, pair), (pair, pair | {"id": 1}), (pair, None), (1, None)])
    assert pairs == {"1-2": 2}
    assert ["--format debezium" in bad.reason for bad in rejections] == [True, True]


def test_a_null_end_deletes_and_a_mistyped_one_is_rejected():
    messages = [envelope("c", after=ROW), envelope("u", after=ROW | {"b": None})]
    assert read(messages, FOLLOWS) == ({}, [])
    _, rejections = read(messages, Layout("debezium", {"source": "a", "target": "bee"}))
    assert ["no 'bee'" in bad.reason for bad in rejections] == [True, True]


@pytest.mark.parametrize("path", ["tags", "after.tags"])
@pytest.mark.parametrize("unsent", [UNSENT, [UNSENT]])
def test_a_selection_by_a_column_that_an_update_does_not_send(path, unsent):
    rows = [{"id": n, "a": 0, "b": n, "tags": [tag]} for n, tag in enumerate("xxy", 1)]
    messages = [
        *(envelope("c", after=row) for row in rows),
        envelope("u", after=rows[1] | {"tags": ["y"]}),
        *(envelope("u", after=row | {"tags": unsent, "weight": 3}) for row in rows),
    ]
    assert read(messages, Layout("debezium", FOLLOWS.fields, {path: ["x"]})) == ({"0-1": 3}, [])
    assert "not sent" in read([envelope("u", after=ROW | {"a": UNSENT})], FOLLOWS)[1][0].reason


def test_a_row_that_comes_back_unselected_after_a_delete_that_compaction_took():
    messages = [({"id": 7}, envelope("c", after=ROW | {"on": on})) for on in (True, False)]
    assert read(messages, Layout("debezium", FOLLOWS.fields, {"on": ["true"]})) == ({}, [])


def test_the_tombstone_of_another_table_deletes_nothing():
    layout = Layout("debezium", FOLLOWS.fields, {"source.table": ["follows"]})
    messages = [envelope("c", after=ROW), envelope("d", ROW, table="users"), None]
    assert read([({"id": 7}, message) for message in messages], layout) == ({"1-2": 1}, [])


def logged(op, key, place, b=None, snapshot="false"):
    event = envelope(op, after=None if op == "d" else {"a": key, "b": b})
    event["source"] |= {"lsn": place, "snapshot": snapshot}
    return {"a": key}, event


@pytest.mark.parametrize(
    "messages",
    [
        [logged("c", 1, 10, b=2), logged("c", 1, 11, b=3)],
        [logged("r", 1, 10, b=2, snapshot="first"), logged("r", 1, 10, b=3, snapshot="true")],
        [logged("r", 1, 10, b=2, snapshot="last"), logged("c", 1, 11, b=3)],
        [logged("u", 1, 10, b=2), logged("c", 1, 11, b=3)],
    ],
)
@pytest.mark.parametrize("compacted", [False, True])
def test_rows_that_share_a_key_are_refused(messages, compacted):
    with pytest.raises(SharedKeyError, match=r'key \["1"\].*message.key.columns'):
        read(messages, FOLLOWS, topic={"compacted": compacted})
    assert read(messages, FOLLOWS, topic={"allow_gap": True}) == ({"1-3": 1}, [])


def test_a_key_that_is_shared_across_a_restart():
    live, saved = LiveClustering(text_ids=True), {"latest": []}
    for _ in "first", "repeat":
        read([logged("c", 1, 10, b=2), logged("c", 4, 11, b=5)], FOLLOWS, live, saved)
    read([logged("d", 4, 12), logged("c", 4, 13, b=6)], FOLLOWS, live, saved)
    with pytest.raises(SharedKeyError):
        read([logged("c", 1, 14, b=3)], FOLLOWS, live, saved)


@pytest.mark.parametrize("seed", range(20))
def test_repeats_snapshots_and_restarts_are_not_taken_for_shared_keys(seed):
    rng, table, log, messages = random.Random(seed), {}, [], []
    for place in range(100):
        key, b = rng.randrange(4), rng.randrange(10, 20)
        op = rng.choice("ud") if key in table else "c"
        table = {k: end for k, end in (table | {key: b}).items() if (k, op) != (key, "d")}
        log.append(logged(op, key, place, b))
        messages += log[-rng.choice([1, 1, 1, 5, 20]) :]
        if rng.random() < 0.1:
            messages += [logged("r", k, place, end, "true") for k, end in table.items()]
    live, saved = LiveClustering(text_ids=True), {"latest": []}
    for first in range(0, len(messages), 50):
        found = read(messages[first : first + 50], FOLLOWS, live, saved)
    assert found == read([edge(key, end) for key, end in table.items()])


def test_a_delete_that_compaction_took_is_not_taken_for_a_shared_key():
    first, _, last = records([logged("c", 1, 10, b=2), logged("d", 1, 11), logged("c", 1, 12, b=3)])
    decoder = Decoder(FOLLOWS, LiveClustering(text_ids=True), compacted=True)
    assert not decoder.decode([first, last]).rejections


def test_a_row_without_a_key_whose_id_changes():
    messages = [envelope("c", after=ROW), envelope("u", ROW, ROW | {"id": 8, "b": 3})]
    assert read(messages, FOLLOWS) == ({"1-3": 1}, [])


def test_documents_of_mongodb():
    key = {"id": '{"$oid": "65aa01"}'}
    document = '{"_id": {"$oid": "65aa01"}, "a": {"$oid": "65bb02"}, "b": {"$numberLong": "2"}}'
    messages = [(key, envelope("c", after=document))]
    assert read(messages, FOLLOWS) == ({"2-65bb02": 1}, [])
    assert read([*messages, (key, envelope("u", after='{"a": 1}'))], FOLLOWS) == ({}, [])


def test_a_compacted_topic_must_key_each_edge_by_its_id():
    compacted, layout = {"compacted": True}, Layout(where={"on": ["null"]})
    messages = [(name.encode(), edge(0, name, id=name)) for name in "abc"]
    messages += [(b"a", None), (b"b", edge(0, "b", id="b", on=False))]
    assert read(messages, layout, topic=compacted) == ({"0-c": 1}, [])
    for bad in edge(1, 2), edge(1, 2, id=5), [edge(1, 2, id=1), edge(1, 3, id=2)]:
        with pytest.raises(ServiceError, match="compaction can lose edges"):
            read([(1, bad)], topic=compacted)
        assert read([(1, bad)], topic=compacted | {"allow_gap": True})[0]


@pytest.mark.parametrize(
    ("key", "row", "earlier_id"),
    [
        ({"id": 7}, ROW, 7),
        ({"tenant": 1, "id": 7}, ROW, 7),
        ({"link": 8}, ROW, 7),
        ({"link": 8}, {"a": 1, "b": 2}, 8),
        ({"a": 1, "b": 2}, {"a": 1, "b": 2}, "[1,2]"),
    ],
)
def test_the_ids_that_the_first_release_gave_are_honoured(key, row, earlier_id):
    def after(*messages):
        live = LiveClustering(text_ids=True)
        live.add_edges([1], [2], id=[earlier_id])
        return read([(key, m) for m in messages], FOLLOWS, live, {"earlier_ids": "id"})[0]

    update = envelope("u", after=row | {"weight": 3})
    assert after(update, update) == {"1-2": 3}
    assert after(envelope("d", row), None) == after(update, None) == {}


def test_decimal_ids_and_rows_without_an_id_of_the_first_release():
    live, row = LiveClustering(text_ids=True), {"link": 1, "a": 3, "b": 4}
    live.add_edges([1, 3, 4], [2, 4, 3], id=["Bw==", None, None])
    messages = [
        (with_schema({"id": "Bw=="}, id=decimal(0)), None),
        (b"Struct{link=1}", envelope("u", row, row | {"weight": 5})),
        (b"Struct{link=1}", envelope("d", row | {"weight": 5})),
    ]
    assert read(messages, FOLLOWS, live, {"earlier_ids": "id"}) == ({"3-4": 1}, [])


def test_a_key_is_not_taken_for_the_earlier_id_of_another_row():
    live = LiveClustering(text_ids=True)
    live.add_edges([1, 3], [2, 4], id=[7, 8])
    messages = [({"link": 8}, envelope("d", ROW | {"link": 8})), ({"link": 8}, None)]
    assert read(messages, FOLLOWS, live, {"earlier_ids": "id"}) == ({"3-4": 1}, [])


def after_export(tmp_path, text, messages, layout=FOLLOWS, **columns):
    (path := tmp_path / "export.csv").write_text(text)
    state = ServiceState(LiveClustering(text_ids=True))
    columns = {"source": "a", "target": "b"} | columns
    load_export(state, layout, lambda how: read_edges(path, how, GraphOptions()), columns)
    return read(messages, layout, state.live, {"earlier_ids": state.position.earlier_ids})[0]


def test_an_export_is_followed_by_its_key_or_by_its_ends(tmp_path):
    export = "t,n,a,b\n1,1,1,2\n1,2,2,1\n2,3,3,4\n"
    rows = [
        dict(zip("tnab", map(int, line.split(",")), strict=True)) for line in export.split()[1:]
    ]
    for names, columns in [("ba", {}), ("n", {"id": "n"}), ("tn", {"id": "t,n"})]:
        keys = [{name: row[name] for name in names} for row in rows]
        messages = [
            (keys[0], envelope("d", dict.fromkeys("tnab", 0) | keys[0])),
            (keys[2], envelope("c", after=rows[2])),  # the export and the topic overlap
            (keys[2], envelope("u", after=rows[2] | {"weight": 5})),
        ]
        assert after_export(tmp_path, export, messages, **columns) == {"1-2": 1, "3-4": 5}


def test_an_export_whose_rows_cannot_be_found_again_is_refused(tmp_path):
    with pytest.raises(InputError, match="several rows with one source and target"):
        after_export(tmp_path, "a,b\n1,2\n1,2\n", [])
    assert after_export(tmp_path, "a,b\n1,2\n", [({"id": 7}, envelope("d", ROW))]) == {}
    with pytest.raises(ServiceError, match="which row of the export has the key 7"):
        after_export(tmp_path, "a,b\n1,2\n", [({"id": 7}, envelope("d", {"a": 0, "b": 0}))])


BY_KEY = Layout("neo4j", {"source": "start.keys.Person.0.id", "target": "end.keys.Person.0.id"})


def renamed(old, new, label="Person"):
    state = {"before": {"properties": {"id": old}}, "after": {"properties": {"id": new}}}
    return {"event": {"eventType": "n", "operation": "u", "labels": [label], "state": state}}


@pytest.mark.parametrize("settings", [{}, {"window": 60}])
def test_a_neo4j_node_whose_key_changes_keeps_its_edges(settings):
    live = LiveClustering(text_ids=True, **settings)
    messages = [
        relationship("c", "5:1", "b", after={"weight": 2}),
        relationship("c", "5:2", "c", after={}),
        *[renamed("A", "Z"), renamed("B", "Y"), renamed("C", "X", "Town"), renamed("no", "one")],
    ]
    assert read(messages, BY_KEY, live) == ({"Y-Z": 2, "C-Z": 1}, [])
    assert len(live) == 3
    assert read([relationship("d", "5:1", "y", before={})], BY_KEY, live) == ({"C-Z": 1}, [])


def test_neo4j_events_after_an_export_and_with_two_key_constraints(tmp_path):
    start = {"keys": {"Person": [{"badge": "x", "id": None}, {"badge": None, "id": "Z"}]}}
    messages = [renamed("A", "Z"), relationship("d", "5:1", "b", before={}, start=start)]
    assert after_export(tmp_path, "a,b\nA,B\nA,C\n", messages, BY_KEY) == {"C-Z": 1}
