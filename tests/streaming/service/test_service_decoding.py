"""Records as edges: formats, paths, filters and limits. No broker is needed."""

import base64
import json
from datetime import UTC, date, datetime, timedelta
from decimal import Decimal

import numpy as np
import pyarrow as pa
import pytest
from messages import NOW, edge, envelope, read, records, relationship
from msgspec.json import encode

from warmcut.adapters.options import ROLES
from warmcut.streaming.live import LiveClustering
from warmcut.streaming.service.records.decoder import Decoder
from warmcut.streaming.service.records.layout import FORMATS, Layout
from warmcut.streaming.service.records.rejections import summary


def arrow(compression=None, **columns):
    table, sink = pa.table(columns), pa.BufferOutputStream()
    options = pa.ipc.IpcWriteOptions(compression=compression)
    with pa.ipc.new_stream(sink, table.schema, options=options) as stream:
        stream.write_table(table)
    return sink.getvalue().to_pybytes()


def test_objects_arrays_and_arrow_add_up_in_order():
    messages = [
        edge(1, 2, note="ignored", time="no window, so not read"),
        [edge("2", "1", weight=2), edge("007", 7, weight=None), edge(2**70, -1)],
        arrow(source=[1, 5], target=[2, 6], weight=[0.5, 1]),
        arrow("zstd", source=pa.array(["5", "é"]).dictionary_encode(), target=["6", "NA"]),
        edge(5, 6, op="delete", weight=0.5),
        [],
    ]
    expected = {"1-2": 3.5, "007-7": 1, f"-1-{2**70}": 1, "5-6": 1.5, "NA-é": 1}
    assert read(messages) == (expected, [])


def test_ids_upsert_and_delete_and_nodes_leave():
    messages = [
        *[edge(1, 2, id="a", weight=2), edge(1, 2, id="a", weight=3), edge(1, 2, id="b")],
        *[edge(3, 4, id=9), edge(5, 6), edge(6, 7), edge(1, 8, id="c")],
        {"op": "delete", "id": "b"},
        arrow(id=["9"], op=["delete"]),
        {"op": "delete_node", "source": 6},
        {"op": "delete", "id": "never there"},
    ]
    assert read(messages) == ({"1-2": 3, "1-8": 1}, [])


def test_records_as_pandas_and_windows_write_them():
    messages = [
        edge(1.0, 2.0, weight=0.5, id=7.0),
        arrow(source=[1.0, None], target=[2.0, None], id=[None, 7.0], op=["", "delete"]),
        b"\xef\xbb\xbf" + encode(edge(1, 2, op="")),
        *[edge("a", 3.0), edge(3, 4), edge(3, 4, op="DELETE")],
    ]
    assert read(messages) == ({"1-2": 2, "3-a": 1}, [])


BAD = {
    "Arrow file": [b"ARROW1\0\0" + arrow(source=[8], target=[9])],
    "schema registry": [b"\0\0\0\0\1" + encode(edge(8, 9))],
    "float": [edge(2.0**53, 9), arrow(source=[2.0**53], target=[9])],
    "broken JSON": [b"{", b"\xff\xfe", b'{"source": 1, "target": 2} x', b'{"source":"\xff"}'],
    "no value": [None, b""],
    "source is missing": [{"target": 1}, {}, {"op": "delete"}, [edge(8, 9), {"target": 1}]],
    "target is missing": [edge(1, None), arrow(source=[8, 1], target=[9, None])],
    "source": [edge(1.5, 2), edge(True, 2), edge("", 2), edge("x" * 1025, 2), edge({}, 2)],
    "limit": [edge(8, 9, weight=1e200)],
    "weight": [
        *(edge(8, 9, weight=weight) for weight in (-1, "heavy", True, [1])),
        b'{"source": 8, "target": 9, "weight": 1e999}',
        arrow(source=[8, 8], target=[9, 9], weight=[1, float("nan")]),
        arrow(source=[8], target=[9], weight=["heavy"]),
    ],
    "op": [edge(8, 9, op="explode"), arrow(source=[8], target=[9], op=["explode"])],
    "object": [7, "text"],
    "nested": [b"[" * 100_000, b'{"source":8,"target":9,"x":' + b"[" * 65 + b"]" * 65 + b"}"],
    "longer than": [edge(10**1024, 9), arrow(source=["x" * 1025], target=["y"])],
    "broken Arrow": [arrow(source=[8], target=[9])[:-20], b"\xff\xff\xff\xff\x10"],
    "no column": [arrow(src=[8], target=[9])],
    "not integers or text": [arrow(source=[1.5], target=[9]), arrow(source=[[1]], target=[9])],
    "rows": [arrow(source=pa.nulls(10**7), target=pa.nulls(10**7))],
    "unpacks": [arrow("zstd", source=np.zeros(10**7, np.int64), target=pa.nulls(10**7))],
}


@pytest.mark.parametrize(
    ("reason", "message"),
    [pytest.param(why, bad, id=f"{why} {i}") for why in BAD for i, bad in enumerate(BAD[why])],
)
def test_a_bad_record_is_rejected_whole_and_alone(reason, message):
    pairs, (rejection,) = read([edge(1, 2), message, edge(2, 3)])
    assert pairs == {"1-2": 1, "2-3": 1}
    assert rejection.offset == 1
    assert reason in rejection.reason


def test_brackets_in_strings_are_no_nesting():
    assert read([edge('\\"' + "[" * 200, "b")])[1] == []


def test_damaged_records_never_raise():
    rng = np.random.default_rng(0)
    samples = [
        arrow(source=["a", "b"], target=[1, 2], weight=[1.0, 2.0], op=["insert", None]),
        arrow("lz4", source=pa.array(["a", "b"]).dictionary_encode(), target=[1, 2], time=[1, 2]),
        json.dumps([edge("a", 1, weight=2.5, id="x", time=3)] * 2).encode(),
    ]
    damaged = [bytearray(sample) for sample in samples for _ in range(700)]
    for value in damaged:
        value[rng.integers(len(value))] = rng.integers(256)
    for settings in {}, {"window": 10}:
        offsets = [rejection.offset for rejection in read(list(map(bytes, damaged)), **settings)[1]]
        assert 0 < len(offsets) == len(set(offsets)) < len(damaged)


def test_no_column_of_any_type_stops_the_stream():
    kinds = [
        *map(pa.array, ([True], [b"x"], [[1]], [{"a": 1}], [None], ["1"], [1.5], [Decimal(1)])),
        *map(pa.array, ([datetime(2020, 1, 1)], [date(2020, 1, 1)], [timedelta(1)], [-1])),
        pa.array([2**63], pa.uint64()),
        pa.array([1], pa.int8()),
        pa.array([1], pa.int32()).cast(pa.time32("s")),
        pa.array([2**62], pa.timestamp("s", "Nowhere/Land")),
        pa.array(np.ones(1, np.float16)),
        pa.array(["a"], pa.string_view()),
        pa.array([1]).dictionary_encode(),
        pa.array([None], pa.list_(pa.int8())),
        pa.RunEndEncodedArray.from_arrays([1], [1]),
    ]
    good = {"source": [1], "target": [2], "time": [NOW]}
    messages = [arrow(**good | {name: kind}) for name in ROLES for kind in kinds for _ in "ab"]
    values = [True, None, 1.5, -1, 10**400, "x", "", [], [[]], {}, {"type": "F64", "F64": []}]
    messages += [edge(1, 2, time=NOW) | {name: value} for name in ROLES for value in values]
    changes = [envelope("u", before, after) for before in values for after in values]
    changes += [({"k": value}, envelope("c", after=edge(1, 2), ts_ms=value)) for value in values]
    changes += [relationship("u", "5:1", "b", after={"weight": v}, start=v) for v in values]
    changes += [{"event": value, "op": value} for value in values]
    layouts = [Layout(name, where=where) for name in FORMATS for where in ({}, {"op": ["c"]})]
    for layout in layouts:
        for settings in {}, {"window": 10, "source_type": "a", "target_type": "b"}:
            assert read(messages + changes, layout, **settings)[1]


def test_a_rejection_keeps_the_record_and_fits_a_message():
    _, (text, binary, huge) = read([(b"key", b"{oops"), b"\x80\x81", b"\x01" * 900_000])
    assert (text.key, text.value, text.truncated) == ("key", "{oops", False)
    assert (binary.encoding, base64.b64decode(binary.value)) == ("base64", b"\x80\x81")
    assert huge.truncated
    assert len(encode(huge)) < 1 << 19


def test_nearly_all_rejected_names_the_expected_and_the_seen_fields():
    messages = [{"from": 1, "to": {"id": 2}}] * 10
    hint = summary(Layout(), records(messages), read(messages)[1])
    assert "'source' and 'target'" in hint
    assert "'from', 'to.id'" in hint
    messages += [edge(1, 2)] * 10
    assert "Expected" not in summary(Layout(), records(messages), read(messages)[1])


def test_nested_paths_and_filters_work_on_json_and_arrow():
    layout = Layout(
        fields={"source": "user.id", "target": "to.id", "weight": "n", "id": ""},
        where={"kind": ["like", "share"], "public": ["true"]},
    )
    kinds = [("like", True), ("share", True), ("view", True), ("like", False)]
    rows = [
        {"id": 1, "user": {"id": 0}, "to": {"id": i + 1}, "n": 2, "kind": kind, "public": public}
        for i, (kind, public) in enumerate(kinds)
    ]
    expected = ({"0-1": 2, "0-2": 2}, [])
    assert read([*rows, {"kind": "login"}], layout) == expected
    assert read([arrow(**pa.Table.from_pylist(rows).to_pydict())], layout) == expected


@pytest.mark.parametrize(
    ("kind", "message"),
    [
        ("plain", edge(1, 2, n=None)),
        ("plain", arrow(source=[1], target=[2], n=[2])),
        ("debezium", envelope("c", after=edge(1, 2, n=None))),
        ("debezium", ({"id": 1}, envelope("u", after=json.dumps(edge(1, 2, n=2))))),
        ("neo4j", relationship("c", "5:1", "b", after={"n": 2})),
    ],
)
def test_a_named_field_that_no_record_has_is_noticed(kind, message):
    for path, unseen in ("n", {}), ("m", {"weight": "m"}):
        decoder = Decoder(Layout(kind, {"weight": path}), LiveClustering(text_ids=True))
        assert decoder.decode(records([message])).unseen == unseen


def test_a_window_reads_times_of_every_kind_and_refuses_the_future():
    moment = datetime.fromtimestamp(NOW, UTC)
    messages = [
        edge(0, 1, time=(NOW - 100) * 1000),
        edge(1, 2, time=NOW * 1000),
        edge(2, 3, time=moment.isoformat()),
        arrow(source=[3], target=[4], time=[moment]),
        arrow(source=[4, 2], target=[5, 3], time=[NOW * 1000, None], op=[None, "delete"]),
        edge(8, 9, time=NOW * 10**6),
        arrow(source=[8], target=[9], time=[NOW * 10**6]),
        edge(8, 9),
        edge(8, 9, time="soon"),
    ]
    pairs, rejections = read(messages, Layout(time_unit="ms"), window=60)
    assert pairs == {"1-2": 1, "3-4": 1, "4-5": 1}
    assert [rejection.offset for rejection in rejections] == [5, 6, 7, 8]
    assert "--time-unit" in rejections[0].reason
    assert read([edge(1, 2)], Layout(fields={"time": "@record"}), window=60) == ({"1-2": 1}, [])
