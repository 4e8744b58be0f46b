"""Avro, Protobuf and JSON Schema records, as confluent-kafka's serializers write them."""

import random
import signal
import threading
from base64 import b64decode, b64encode
from datetime import UTC, date, datetime
from decimal import Decimal
from types import SimpleNamespace

import pytest
from brokers import clique, eventually, groups
from click.testing import CliRunner
from messages import NOW, edge, read, records
from registries import LocalRegistry, avro, proto_file

from warmcut.cli import main
from warmcut.core.base.errors import InputError
from warmcut.streaming.live import LiveClustering
from warmcut.streaming.service.controls import Controls
from warmcut.streaming.service.errors import ServiceError, Stopped
from warmcut.streaming.service.records.decoder import Decoder
from warmcut.streaming.service.records.layout import Layout
from warmcut.streaming.service.records.registry.client import Registry, client_of

KINDS = "AVRO", "PROTOBUF", "JSON"
FOLLOWS = Layout("debezium", {"source": "a", "target": "b"})
DECIMAL, TIMESTAMP = (f"org.apache.kafka.connect.data.{name}" for name in ("Decimal", "Timestamp"))
DATE = "org.apache.kafka.connect.data.Date"
PAIR = avro("Pair", source="long", target="long")


@pytest.fixture
def registry():
    with LocalRegistry() as registry:
        yield registry


def client(registry, patient=False, controls=None):
    broker = SimpleNamespace(interruption=None, controls=controls or Controls())
    return Registry(registry.options, broker, patient)


def framed(value, key=(None, [])):
    """A record from what `write` gives."""
    return key[0], value[0], key[1] + value[1]


def read_framed(registry, values, layout=None, topic=(), **settings):
    messages = [v if isinstance(v, bytes | dict) or len(v) == 3 else framed(v) for v in values]
    return read(messages, layout, topic={"registry": client(registry), **dict(topic)}, **settings)


def edge_schema(kind):
    if kind == "AVRO":
        weight, text = ["null", "float"], ["null", "string"]
        return avro("Edge", source="long", target="string", weight=weight, id=text, op=text)
    if kind == "JSON":
        return {"title": "Edge", "type": "object"}
    fields = {"source": "int64", "target": "string", "weight": "optional float"}
    return proto_file({"Other": {}, "Edge": fields | {"id": "string", "op": "string"}})["Edge"]


@pytest.mark.parametrize("framing", ["id", "guid", "header"])
@pytest.mark.parametrize("kind", KINDS)
def test_every_format_and_framing_gives_the_edges_of_plain_json(registry, kind, framing):
    messages = [
        edge(0, "a"),
        edge(1, "a", weight=0.1),
        edge(2, "b", id="e"),
        edge(2, "c", id="e"),
        edge(3, "b", weight=2),
        edge(3, "b", op="delete"),
    ]
    write = registry.writer(kind, edge_schema(kind), framing=framing)
    expected = {"0-a": 1, "1-a": 0.1, "2-c": 1}, []
    assert read_framed(registry, map(write, messages)) == read(messages) == expected
    _, [bad] = read_framed(registry, [write(edge(1, "a", weight=float("nan")))])
    assert bad.offset == 0


def test_schemas_evolve_and_refer_to_others_beside_plain_json(registry):
    user = registry.reference("shop.User", avro("shop.User", id="long"))
    item = avro("shop.Item", id="string", seller="shop.User")
    references = [user, registry.reference("shop.Item", item)]
    registry.schemas[-1]["references"] = [{"name": user.name, "subject": user.name, "version": 1}]
    first = avro("shop.Buy", by="shop.User", item="shop.Item", n="int")
    second = avro("shop.Buy", note="string", item="shop.Item", by="shop.User", count="double")
    second["fields"][-1]["aliases"] = ["n"]
    buy = {"by": {"id": 1}, "item": {"id": "x", "seller": {"id": 9}}}
    users = proto_file({"User": {"id": "uint64"}})["User"].DESCRIPTOR
    fields = {"by": f".{users.full_name}", "item": "Item", "n": "int32"}
    third = proto_file({"Buy": fields, "Item": {"id": "string"}}, [users.file.name])["Buy"]
    values = [
        registry.writer("AVRO", first, references)(buy | {"n": 1}),
        registry.writer("AVRO", second, references)(buy | {"count": 2, "note": ""}),
        registry.writer("PROTOBUF", third)({"by": {"id": 1}, "item": {"id": "x"}, "n": 4}),
        buy | {"n": 8},
        registry.writer("AVRO", {"type": "array", "items": first}, references)(
            [buy | {"n": 8}] * 2
        ),
    ]
    layout = Layout(fields={"source": "by.id", "target": "item.id", "weight": "n"})
    assert read_framed(registry, values, layout) == ({"1-x": 31}, [])


class Table:
    """The columns a, b, weight and time, and a key of three, as each converter declares them."""

    KEY = "shop", "day", "price"

    def __init__(self, registry, kind, framing="id"):
        self.kind = kind
        names = "a", "b", "weight", "time", *self.KEY
        types = dict(zip(names, self._types(), strict=True))
        key_types = {name: types[name] for name in self.KEY}
        if kind == "CONNECT":
            self.key, self.value = self._wrapper(key_types), self._wrapper(types, "before", "after")
            return
        if kind == "AVRO":
            key = avro("db.Key", {"connect.name": "db.Key"}, **key_types)
            row = avro("db.Value", {"connect.name": "db.Value"}, **types)
            sides = {"before": ["null", row], "after": ["null", "db.Value"], "op": "string"}
            value = avro("db.Envelope", {"connect.name": "db.Envelope"}, **sides)
        elif kind == "JSON":
            key = {"title": "db.Key", "properties": key_types}
            row = {"oneOf": [{"type": "null"}, {"properties": types}], "connect.index": 0}
            value = {"title": "db.Envelope", "properties": {"before": row, "after": row}}
        else:
            files = "confluent/type/decimal", "google/type/date", "google/protobuf/timestamp"
            imports = [f"{name}.proto" for name in files]
            key = proto_file({"Key": key_types}, imports)["Key"]
            sides = {"before": "Value", "after": "Value", "op": "string"}
            value = proto_file({"Envelope": sides, "Value": types}, imports)["Envelope"]
        self.key, self.value = (registry.writer(kind, s, framing=framing) for s in (key, value))

    def _types(self):
        if self.kind == "PROTOBUF":
            money, day = ".confluent.type.Decimal", ".google.type.Date"
            time = ".google.protobuf.Timestamp"
            return "int64", "optional int64", money, time, "string", day, money
        if self.kind == "AVRO":
            money = {"type": "bytes", "logicalType": "decimal", "precision": 9, "scale": 2}
            money["connect.name"] = DECIMAL
            time = {"type": "long", "connect.name": "io.debezium.time.Timestamp"}
            day = {"type": "int", "logicalType": "date"}
            return "long", ["null", "long"], ["null", money], time, "string", day, money
        name, scale = (
            ("title", "connect.parameters") if self.kind == "JSON" else ("name", "parameters")
        )
        money = {name: DECIMAL, scale: {"scale": "2"}}
        return {}, {}, money, {name: TIMESTAMP}, {}, {name: DATE}, money

    def _wrapper(self, types, *sides):
        schema = {"fields": [kind | {"field": name} for name, kind in types.items()]}
        schema = {"fields": [schema | {"field": side} for side in sides]} if sides else schema
        return lambda payload, side=None: ({"schema": schema, "payload": payload}, [])

    def _written(self, value):
        is_proto = self.kind == "PROTOBUF"
        if isinstance(value, Decimal) and self.kind != "AVRO":
            digits = int(value * 100).to_bytes(4, signed=True)
            return {"value": digits, "scale": 2} if is_proto else b64encode(digits).decode()
        if isinstance(value, datetime):
            return value if is_proto else int(value.timestamp() * 1000)
        if isinstance(value, date):
            parts = {"year": value.year, "month": value.month, "day": value.day}
            return parts if is_proto else (value - date(1970, 1, 1)).days
        return value

    def event(self, op, price, b=2, weight="1", age=0):
        row = {"a": 0, "b": b, "weight": Decimal(weight), "shop": "", "day": date(2025, 6, 1)}
        row |= {"price": Decimal(price), "time": datetime.fromtimestamp(NOW - age, UTC)}
        row = {name: self._written(value) for name, value in row.items()}
        key = self.key({name: row[name] for name in self.KEY}, "key")
        if op is None:
            return framed((None, []), key)
        sides = {"before": row, "after": None} if op == "d" else {"before": None, "after": row}
        return framed(self.value(sides | {"op": op}), key)


@pytest.mark.parametrize("compacted", [False, True])
@pytest.mark.parametrize("kind", KINDS)
def test_a_debezium_row_is_one_edge_whichever_converter_wrote_it(registry, kind, compacted):
    tables = Table(registry, "CONNECT"), Table(registry, kind), Table(registry, kind, "header")
    events = [
        ("r", "9", 9, "1", 100),
        *[("r", price, b) for b, price in enumerate(["1.50", "2", "3", "4", "5"], 1)],
        ("u", "1.50", 1, "2.25"),
        ("u", "2", None),
        ("d", "3"),
        (None, "4"),
    ]
    for first, then in (0, 0), (1, 1), (0, 1), (2, 0), (1, 2):
        sent = [tables[first if e[0] == "r" else then].event(*e) for e in events]
        layout = Layout("debezium", FOLLOWS.fields | {"time": "time"}, {"day": ["2025-06-01"]})
        live = LiveClustering(text_ids=True, window=60)
        found = read_framed(registry, sent, layout, {"compacted": compacted}, live=live)
        assert found == ({"0-1": 2.25, "0-5": 1}, [])
        assert live.has_edges(['["","2025-06-01","1.50"]']).all()


def test_a_flattened_row_needs_no_format_and_other_keys_name_nothing(registry):
    row = avro("db.Value", {"connect.name": "db.Value"}, source="int", target="int")
    key = registry.writer("AVRO", avro("db.Key", {"connect.name": "db.Key"}, pk="int"))
    rows, pairs = registry.writer("AVRO", row), registry.writer("AVRO", PAIR)
    sent = [framed(rows(edge(1, b)), key({"pk": 1}, "key")) for b in (2, 3)]
    sent += [framed(pairs(edge(4, 5)), key({"pk": 1}, "key"))] * 2
    sent += [framed(pairs(edge(4, 5)), ((1 << 30).to_bytes(8), []))]
    assert read_framed(registry, sent) == ({"1-3": 1, "4-5": 3}, [])


def test_a_compacted_topic_may_be_keyed_by_a_registered_string(registry):
    key, write = (
        registry.writer("AVRO", {"type": "string"}),
        registry.writer("AVRO", edge_schema("AVRO")),
    )
    sent = [framed(write(edge(1, name, id=name)), key(name, "key")) for name in "xy"]
    sent.append(framed((None, []), key("x", "key")))
    assert read_framed(registry, sent, topic={"compacted": True}) == ({"1-y": 1}, [])


def test_a_time_out_of_range_matters_only_where_it_is_read(registry):
    time = {"type": "long", "logicalType": "timestamp-micros"}
    write = registry.writer("AVRO", avro("E", source="int", target="int", time=time))
    sent = [write(edge(1, 2, time=2**63 - 1)), write(edge(3, 4, time=NOW * 10**6))]
    assert read_framed(registry, sent) == ({"1-2": 1, "3-4": 1}, [])
    pairs, [bad] = read_framed(registry, sent, window=60)
    assert (pairs, bad.offset) == ({"3-4": 1}, 0)


def test_bad_records_are_rejected_as_they_came_and_quickly(registry):
    def prefix(kind, schema, message):
        return registry.writer(kind, schema)(message)[0][:5]

    good, _ = registry.writer("AVRO", PAIR)(edge(1, 300))
    chain = prefix("AVRO", avro("Chain", next=["null", "Chain"]), {})
    voids = prefix("AVRO", {"type": "array", "items": avro("Void", nothing="null")}, [])
    flags = prefix("AVRO", {"type": "array", "items": "boolean"}, [])
    tree = prefix("PROTOBUF", proto_file({"Tree": {"parts": "repeated Tree"}})["Tree"], {})
    huge = b"\xfe" + b"\xff" * 7 + b"\x7f"
    bad = {
        good[:-1]: "does not fit",
        good + b"\0": "longer",
        good[:3]: "ends within",
        b"\0\xff\xff\xff\xff\2\2": "no schema 4294967295",
        b"\1" + bytes(20): "no schema 00000000-",
        chain + b"\2" * 500_000: "does not fit",
        voids + huge: "empty items",
        flags + huge + bytes(2_000_000): "1,000,000 values",
        prefix("AVRO", {"type": "string"}, "") + huge: "does not fit",
        prefix("JSON", {"title": "E"}, {}): "broken JSON",
        tree + b"\0" + b"\n\0" * 1_000_001: "1,000,000 values",
        tree + b"\0" + b"\n\0" * 3_000_000: "4 MiB",
        tree + b"\2\x08": "no message [4]",
        tree + huge: "does not fit",
        tree + b"\0\xff": "does not fit",
        registry.writer("AVRO", avro("Half", source="int"))({"source": 1})[0]: "target is missing",
    }
    pairs, rejections = read_framed(registry, [good, *bad, good])
    assert pairs == {"1-300": 2}
    for (value, reason), rejection in zip(bad.items(), rejections, strict=True):
        assert reason in rejection.reason
        decode = b64decode if rejection.encoding == "base64" else str.encode
        assert decode(rejection.value) == value[: 64 << 10]


@pytest.mark.parametrize("kind", KINDS)
def test_no_damage_to_a_record_disturbs_its_neighbours(registry, kind):
    rng, table = random.Random(0), Table(registry, kind)
    key, value, _ = table.event("r", "1")

    def damaged(data):
        at = rng.randrange(5, len(data))
        return data[:at] + rng.randbytes(rng.randrange(4)) + data[at + rng.randrange(4) :]

    sent = [(damaged(key), value, []) for _ in range(100)]
    sent += [(key, damaged(value), []) for _ in range(300)]
    sent.append(table.event("r", "77777", b=77777))
    pairs, rejections = read_framed(registry, sent, FOLLOWS, {"allow_gap": True})
    assert pairs["0-77777"] == 1
    assert len(rejections) > 100


def test_a_record_reads_the_same_once_its_schema_is_known(registry):
    write = registry.writer("AVRO", PAIR)
    good = [write(edge(1, target))[0] for target in (2, 300)]
    decoder = Decoder(Layout(), LiveClustering(), registry=client(registry))
    for values, rows, rejected in [(good, 2, 0), (good, 2, 0), ([good[1][:-1], *good], 2, 1)]:
        decoded = decoder.decode(records(values))
        assert (decoded.rows, len(decoded.rejections)) == (rows, rejected)


def test_without_a_registry_the_reason_names_the_option(registry):
    _, [bad] = read([registry.writer("AVRO", PAIR)(edge(1, 2))[0]])
    assert "--registry" in bad.reason


@pytest.mark.parametrize("failure", [500, 404, 429])
def test_a_failing_registry_rejects_nothing(registry, failure):
    value = registry.writer("AVRO", PAIR)(edge(1, 2))
    registry.failure = failure  # 404 for everything, as from a proxy that has lost its route
    with pytest.raises(ServiceError, match=f"gives no answer .HTTP {failure}"):
        read_framed(registry, [value])


def test_waiting_for_a_silent_registry_ends_with_a_stop(registry):
    value, _ = registry.writer("AVRO", PAIR)(edge(1, 2))
    registry.failure, controls = "silent", Controls()
    decoder = Decoder(Layout(), LiveClustering(), registry=client(registry, True, controls))
    threading.Timer(0.2, setattr, [controls, "stop", True]).start()
    with pytest.raises(Stopped):
        decoder.decode(records([value]))


@pytest.mark.parametrize(
    "url", ["", "host:8081", "http://", "http://h:99999", "http://h,", "mock://x", "ftp://u:pw@h"]
)
def test_a_bad_address_is_refused_by_the_parser(url):
    with pytest.raises(InputError, match="needs url=http") as caught:
        client_of({"url": url})
    assert "pw" not in str(caught.value)


def test_the_service_pauses_while_the_registry_is_away_and_still_stops(stream):
    stream.create()
    with LocalRegistry("reader:s3cret") as registry:
        first, second = (registry.writer("AVRO", PAIR | {"doc": doc}) for doc in "12")
        stream.send([first(pair)[0] for pair in clique(range(4))])
        later = [second(pair)[0] for pair in clique(range(4, 8))]
        flags = "--registry", f"url={registry.url.replace('//', '//reader:s3cret@')}"
        with stream.process(*flags) as service:
            stream.epoch(edges=6)
            registry.failure = 503
            stream.send(later)
            eventually(lambda: "registry gives no answer" in stream.log())
            service.send_signal(signal.SIGTERM)
            assert service.wait(60) == 0
        asked, service = registry.asked, stream.serve(registry=registry.options)
        eventually(lambda: registry.asked > asked)
        registry.failure = None
        epoch = stream.epoch(edges=12, total_weight=12)
    assert groups(stream.labels(epoch)) == [{0, 1, 2, 3}, {4, 5, 6, 7}]
    assert stream.rejected() == []
    assert "s3cret" not in stream.log()


def test_a_dry_run_shows_the_fields_or_a_refused_login(stream):
    def dry_run(login):
        flags = ["serve", *stream.flags(), "--dry-run", "9", "--registry", f"url={registry.url}"]
        return CliRunner().invoke(main, flags, env={"WARMCUT_REGISTRY_BASIC_AUTH_USER_INFO": login})

    with LocalRegistry("reader:s3cret") as registry:
        write = registry.writer("AVRO", avro("E", buyer="int", item="int"))
        stream.create().send([write({"buyer": 1, "item": 2})[0]])
        assert "saw 'buyer', 'item'" in dry_run("reader:s3cret").output
        refused = dry_run("reader:s3cret2")
    assert refused.exit_code == 1
    assert "refused us (HTTP 401)" in refused.output
    assert "s3cret" not in refused.output
