"""Records of an edges topic, and the graph that they give, without a broker."""

import json
from collections import namedtuple

from warmcut.streaming.live import LiveClustering
from warmcut.streaming.service.records.decoder import Decoder
from warmcut.streaming.service.records.layout import Layout

Record = namedtuple("Record", "partition offset timestamp key value headers", defaults=[()])
NOW = 1_750_000_000


def records(messages):
    """A message is JSON, bytes, None, or a tuple of a key, one of those and perhaps headers."""
    pairs = [message if isinstance(message, tuple) else (None, message) for message in messages]
    raw = [
        [m if isinstance(m, bytes | None) else json.dumps(m).encode() for m in p[:2]] for p in pairs
    ]
    return [Record(0, at, NOW * 1000, *raw[at], *pair[2:]) for at, pair in enumerate(pairs)]


def read(messages, layout=None, live=None, topic=(), **settings):
    """The pairs of the graph that the messages give, and the rejections."""
    live = LiveClustering(text_ids=True, **settings) if live is None else live
    decoded = Decoder(layout or Layout(), live, **dict(topic)).decode(records(messages))
    decoded.apply_to(live)
    rows = live.graph().to_arrow().to_pylist()
    pairs = {"-".join(sorted(map(str, [r["source"], r["target"]]))): r["weight"] for r in rows}
    return pairs, decoded.rejections


def edge(source, target, **fields):
    return {"source": source, "target": target, **fields}


def envelope(op, before=None, after=None, table="follows", ts_ms=NOW * 1000):
    return {"op": op, "before": before, "after": after, "source": {"table": table, "ts_ms": ts_ms}}


def relationship(operation, name, end, before=None, after=None, mode="FULL", **event):
    def node(name):
        return {"elementId": name, "labels": ["Person"], "keys": {"Person": [{"id": name.upper()}]}}

    state = {"before": before, "after": after}
    return {
        "id": "A2pK",
        "metadata": {"captureMode": mode, "txCommitTime": "2025-06-15T15:06:40Z"},
        "event": {
            "elementId": name,
            "eventType": "r",
            "operation": operation,
            "type": "KNOWS",
            "start": node("a"),
            "end": node(end),
            "state": {
                side: row if row is None else {"properties": row} for side, row in state.items()
            },
        }
        | event,
    }
