"""Records that set attributes."""

import pyarrow as pa
import pytest
from brokers import groups
from messages import edge, read

from warmcut import LiveClustering, ServiceError
from warmcut.streaming.service.records.layout import Layout

GROUPS = [{"node": n, "attributes": [9 * (n % 2), 9 * (n % 2) + n / 10, 1]} for n in range(8)]


def arrow(**columns):
    table, sink = pa.table(columns), pa.BufferOutputStream()
    with pa.ipc.new_stream(sink, table.schema) as stream:
        stream.write_table(table)
    return sink.getvalue().to_pybytes()


def labels(messages, layout=None, **settings):
    live = LiveClustering(2, text_ids=True, **settings)
    _, rejections = read(messages, layout, live)
    return live.recluster().to_dict(), [(each.offset, each.reason) for each in rejections]


@pytest.mark.parametrize("layout", [None, Layout("debezium", {"source": "a", "target": "b"})])
def test_objects_arrays_sparse_rows_and_arrow(layout):
    messages = [
        GROUPS[0] | {"note": "ignored"},
        GROUPS[1:4],
        {"node": 4.0, "attributes": {"size": 3, "indices": [2, 1], "values": [1, 0.4]}},
        arrow(node=[5, 6, 7], attributes=[each["attributes"] for each in GROUPS[5:]]),
    ]
    assert labels(messages, layout) == ({n: n % 2 for n in range(8)}, [])


def test_they_apply_in_order_with_deletes():
    gone = [{"op": "delete_node", "source": n} for n in (0, 1)]
    messages = [GROUPS, *gone, GROUPS[1], {"node": "2", "attributes": None}, edge(3, 5)]
    assert sorted(labels(messages)[0]) == [1, 3, 4, 5, 6, 7]


def test_an_edge_s_own_fields_are_left_alone():
    assert read([edge(1, 2, node=5, attributes=[1])]) == ({"1-2": 1}, [])


@pytest.mark.parametrize(
    ("bad", "reason"),
    [
        ({"node": 9, "attributes": [1]}, "numbers"),
        ([{"node": 9, "attributes": [1, 2, 3]}, {"node": 10, "attributes": [1]}], "numbers"),
        ({"node": 9, "attributes": [1, None, 3]}, "Expected `float`"),
        ({"node": 9, "attributes": [1e99, 2, 3]}, "finite"),
        ({"node": 9, "attributes": "text"}, "got `str`"),
        ({"node": None, "attributes": [1, 2, 3]}, "got `null`"),
        ({"node": ["user", 9], "attributes": [1, 2, 3]}, "is not one id"),
        ({"node": 9, "attributes": {"size": 3, "indices": [3], "values": [1]}}, "below their size"),
        ({"node": 9, "attributes": {"size": 10**12, "indices": [], "values": []}}, "<= 16777216"),
        (arrow(node=[9], attributes=[[1, float("nan"), 3]]), "holds nan"),
        (arrow(node=[9], attributes=[[1.0, 2, 3]])[:-30], ""),
    ],
)
def test_a_bad_one_is_rejected_whole_and_alone(bad, reason):
    found, ((offset, why),) = labels([GROUPS[:4], bad, GROUPS[4:]])
    assert (sorted(found), offset) == (list(range(8)), 1)
    assert reason in why


def test_typed_nodes_are_written_as_labels_have_them():
    nodes = [["user", 1], "item:1", ["shop", 1], 1]
    messages = [{"node": node, "attributes": [at]} for at, node in enumerate(nodes)]
    found, rejected = labels(messages, source_type="user", target_type="item")
    assert (list(found), [at for at, _ in rejected]) == ([("user", 1), ("item", "1")], [2, 3])


def test_a_compacted_topic_needs_their_key():
    assert read([(b"attributes:0", GROUPS[0])], topic={"compacted": True}) == ({}, [])
    with pytest.raises(ServiceError, match="attributes:NODE"):
        read([(b"0", GROUPS[0])], topic={"compacted": True})


def test_the_service_publishes_their_labels_and_its_rejections(stream):
    stream.create().send([GROUPS[:6], {"node": 9, "attributes": [1]}])
    stream.serve()
    labels = stream.labels(stream.epoch(nodes=6, edges=0))
    assert sorted(map(sorted, groups(labels))) == [[0, 2, 4], [1, 3, 5]]
    (bad,) = stream.messages(stream.topics.rejected)
    assert bad["offset"] == 1
    stream.send([GROUPS[7]])
    assert stream.labels(stream.epoch(nodes=7))["7"]["cluster"] == labels["1"]["cluster"]
