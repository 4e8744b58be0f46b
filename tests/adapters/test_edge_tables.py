"""One table of edges means one graph, or is refused, wherever it is read."""

import pandas as pd
import pyarrow as pa
import pytest
from click.testing import CliRunner

import warmcut
from warmcut import InputError, LiveClustering, replay, to_graph
from warmcut.cli import main

MAILS = pd.DataFrame(
    {
        "id": ["m1"] * 3 + ["m2"] * 3,
        "sender": [*"aaabbb"],
        "recipient": [*"bcdcde"],
        "time": range(6),
    }
)
PATH = pd.DataFrame({"source": [*"abc"], "target": [*"bcd"], "time": range(3)})


@pytest.fixture(params=["frame", "dict", "csv", "parquet", "jsonl"])
def given(request, tmp_path):
    """A frame in each form in which users hold a table."""

    def convert(frame):
        path = tmp_path / f"edges.{request.param}"
        if request.param == "csv":
            frame.to_csv(path, index=False)
        elif request.param == "parquet":
            frame.to_parquet(path)
        elif request.param == "jsonl":
            frame.to_json(path, orient="records", lines=True)
        else:
            return (
                frame
                if request.param == "frame"
                else pa.Table.from_pandas(frame, preserve_index=False).to_pydict()
            )
        return path

    return convert


def last_epoch(edges, **options):
    return replay(edges, every=10**10, **options).events[-1]


def run(*arguments):
    return CliRunner().invoke(main, list(map(str, arguments)))


def test_a_column_called_id_drops_no_rows_unasked(given):
    mails = given(MAILS)
    assert to_graph(mails).edges == last_epoch(mails, id=False)["edges"] == 6
    with pytest.raises(InputError, match=r"id='id'.*id=False"):
        replay(mails)
    assert last_epoch(mails, id="id")["edges"] == 2
    assert last_epoch(given(MAILS.rename(columns={"id": "mail"})), id="mail")["edges"] == 2
    assert last_epoch(given(MAILS.assign(op="upsert")))["edges"] == 2


def test_ids_that_change_nothing_need_no_option(given):
    numbered = given(pd.concat([PATH, PATH]).assign(Id=range(6)))
    assert last_epoch(numbered)["total_weight"] == to_graph(numbered).total_weight == 6
    with pytest.raises(InputError, match="id=False"):
        replay(numbered, repeats="last")
    assert last_epoch(numbered, repeats="last", id=False)["total_weight"] == 3


def test_batches_whose_ids_only_number_their_rows():
    live = LiveClustering()
    first, second = (PATH.assign(id=range(3), target=end) for end in "xy")
    with pytest.raises(InputError, match="id=False"):
        live.batch_from(first)
    for table in first, second:
        live.apply(live.batch_from(table, id=False))
    assert live.graph().edges == 6
    live.apply(live.batch_from(PATH.assign(id=range(3)), id="id"))
    live.apply(live.batch_from({"id": [0, 1], "op": ["delete"] * 2}))
    assert live.graph().edges == 7


def test_the_commands_ask_what_a_column_called_id_means(tmp_path):
    MAILS.to_csv(path := tmp_path / "mails.csv", index=False)
    for command in "replay", "demo":
        assert "pass --id id; if every row counts, pass --no-id" in run(command, path).stderr
    nodes = [
        len(run("replay", path, "--every", "86400", *flags).stdout.splitlines()) - 1
        for flags in (["--no-id"], ["--id", "id"], ["--id", "1"])
    ]
    assert nodes == [5, 4, 4]


@pytest.mark.parametrize(
    ("columns", "edges"),
    [
        ({"op": [False, False, True]}, 2),
        ({"Op": ["insert", None, "DELETE_NODE"]}, 0),
        ({"op": ["upsert"] * 3, "id": ["e", "e", "f"]}, 2),
    ],
)
def test_a_change_log_is_replayed_and_never_added_up(given, columns, edges):
    log = given(PATH.assign(source=[*"abb"], target=[*"bcd"], **columns))
    with pytest.raises(InputError, match="change log: replay it"):
        to_graph(log)
    assert last_epoch(log)["edges"] == edges


def test_an_op_column_that_takes_nothing_back_is_no_obstacle(given):
    columns = {"op": ["insert", None, "upsert"], "id": ["e", "", ""], "weight": [1, None, 1]}
    assert to_graph(given(PATH.assign(**columns))).total_weight == 3


@pytest.mark.parametrize(
    "op", [[*"cud"], [None, None, "remove"], [1, 1, -1], ["read", "write", "read"]]
)
def test_an_op_that_may_be_a_delete_counts_only_when_asked(given, op):
    table = given(PATH.assign(op=op, id=1))
    with pytest.raises(InputError, match=r"cannot tell whether .* id=False"):
        to_graph(table)
    assert to_graph(table, id=False).total_weight == 3


def test_a_named_time_column_is_no_end(given):
    edges = given(PATH.set_axis(["left", "right", "when"], axis=1))
    assert to_graph(edges, time="when").edges == last_epoch(edges, time="when")["edges"] == 3


def test_a_file_that_declares_two_types_has_them_in_replay(tmp_path):
    path = tmp_path / "out.konect"
    path.write_text(
        "% bip unweighted\n" + "".join(f"{n} {5 - n} 1 170000000{n}\n" for n in range(1, 5))
    )
    assert last_epoch(path)["nodes"] == to_graph(path).n == 8


def test_replay_takes_the_options_of_the_command(given):
    edges = given(
        pd.DataFrame({"user": [1, 2, 1], "item": [*"aab"], "time": [0, 86400, 9 * 86400]})
    )
    history, events = replay(edges, every="1d", window="7d", bipartite=True, min_cluster_size=2)
    assert [event["edges"] for event in events if event["type"] == "epoch"] == [1, 2, 1]
    assert set(history["node"].to_pylist()[-2:]) == {"source:1", "target:b"}


def test_the_replay_command_merges_small_clusters(tmp_path):
    triangles = {"source": [0, 1, 2, 2, 3, 4, 5], "target": [1, 2, 0, 3, 4, 5, 3], "time": 0}
    pd.DataFrame(triangles).to_csv(path := tmp_path / "edges.csv", index=False)
    assert "2 births" in run("replay", path).stderr
    assert "1 birth," in run("replay", path, "--min-cluster-size", 4).stderr


READERS = {
    "cluster": lambda path, **options: warmcut.cluster(path, **options).graph.n,
    "to_graph": lambda path, **options: to_graph(path, **options).n,
    "replay": lambda path, **options: last_epoch(path, **options)["nodes"],
    "certify": lambda path, **options: warmcut.certify(path, [0, 1, 2], **options).k,
    "from_graph": lambda path, **options: len(LiveClustering.from_graph(path, **options)),
}


@pytest.mark.parametrize("read", READERS.values(), ids=READERS)
def test_every_file_option_is_a_keyword(read, tmp_path):
    path = tmp_path / "edges.json"
    path.write_text("é:b:1,250:1\nb:c:2:2\n", "cp1252")
    with pytest.raises(InputError, match="as in encoding='cp1252'"):
        read(path)
    options = {"format": "csv", "delimiter": ":", "header": False, "decimal": ",", "time": "4"}
    assert read(path, encoding="cp1252", **options) == 3
    with pytest.raises(InputError, match="header does not apply"):
        read(PATH, header=True)


def test_errors_in_a_file_of_labels_speak_of_labels(tmp_path):
    path = tmp_path / "labels.csv"
    for text, message in {
        "# none yet\n": "there are no labels in it",
        "node,cluster\na,0\nb,\n": "line 3: the cluster is missing",
        "a,one\nb,two\n": "Head the columns node and cluster",
        "Id,Label,class\na,x,0\n": "Name them with node_column= and cluster_column=",
    }.items():
        path.write_text(text)
        with pytest.raises(InputError, match=f"labels.csv: .*{message}"):
            warmcut.certify([("a", "b")], path)
    path.write_text("Id,Label,class\né,x,0\nb,y,1\n", "cp1252")
    columns = {"node_column": "Id", "cluster_column": "class"}
    assert warmcut.certify([("é", "b")], path, encoding="cp1252", **columns).ratio_cut == 2
    assert (
        warmcut.certify([("é", "b")], pd.read_csv(path, encoding="cp1252"), **columns).ratio_cut
        == 2
    )


def test_text_that_is_not_unicode_comes_back_as_it_went_in():
    assert to_graph([("caf\udce9", "b")]).nodes == ["b", "caf\udce9"]
