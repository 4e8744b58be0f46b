"""`warmcut.replay`, `warmcut replay`, and the example."""

import json
import pickle
import runpy
from datetime import datetime, timedelta
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner
from streams import cliques

from warmcut import InputError, replay
from warmcut.cli import main


@pytest.fixture
def meetings():
    """One group meets on days 1 and 2, another on days 2 and 9. The rows are out of order."""
    days = [(9, "wxyz"), (1, "abcd"), (2, "abcd"), (2, "wxyz")]
    rows = [
        (u, v, datetime(2020, 1, day))
        for day, group in days
        for u, v in zip(*cliques(group), strict=True)
    ]
    return pd.DataFrame(rows, columns=["from", "to", "when"])


def story(events):
    return [(event["type"], event["epoch"]) for event in events if event["type"] != "epoch"]


def test_history_and_events(meetings):
    history, events = replay(meetings, time="when", every=timedelta(1), window=timedelta(3))
    assert history.column_names == ["node", "time", "cluster"]
    rows = [(row["time"].day, row["node"], row["cluster"]) for row in history.to_pylist()]
    expected = [(1, "abcd", 0), (2, "abcd", 0), (2, "wxyz", 1), (9, "wxyz", 1)]
    assert sorted(rows) == [(day, node, label) for day, group, label in expected for node in group]
    assert story(events) == [("birth", 1), ("birth", 2), ("death", 3)]
    assert (events[-1]["edges"], events[-1]["time"]) == (6, datetime(2020, 1, 9))


def test_a_change_log_with_ids_of_two_kinds():
    log = {"source": [1, 2, None], "target": [2, "x", None], "id": [7, 8, 7], "time": [0, 1, 2]}
    history, _ = replay(log | {"op": [None, None, "delete"]}, every=1)
    assert history["node"].to_pylist() == ["1", "2", "1", "2", "x", "2", "x"]
    assert history["time"].to_pylist() == [0, 0, 1, 1, 1, 2, 2]


@pytest.mark.parametrize("in_file", [False, True])
def test_a_table_has_the_columns_that_its_file_has(in_file, tmp_path):
    log = pd.DataFrame({"Source": list("abcda"), "Target": list("bcdab"), "Timestamp": range(5)})
    log = log.assign(ID=["", "", "e", "e", ""], Op=["", "", "", "", "delete"])
    log.to_csv(tmp_path / "log.csv", index=False)
    events = replay(tmp_path / "log.csv" if in_file else log, every=1).events
    assert [event["edges"] for event in events if event["type"] == "epoch"] == [1, 2, 3, 3, 2]


def test_a_row_at_the_start_of_a_decimal_span_is_in_it():
    times = [tenths / 10 for tenths in range(8)]
    history, _ = replay({"source": [0] * 8, "target": [1] * 8, "time": times}, every=0.1)
    assert history["time"].unique().to_pylist() == times


def test_bad_input_is_named(meetings):
    with pytest.raises(InputError, match="name of a column"):
        replay(meetings, time=meetings["when"])
    with pytest.raises(InputError, match="no column 'time'"):
        replay(meetings)
    with pytest.raises(InputError, match="every must be"):
        replay(meetings, time="when", every=0)
    meetings.loc[3, "when"] = None
    with pytest.raises(InputError, match="row 3: the time is missing"):
        replay(meetings, time="when")


def test_the_command(meetings, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    meetings.to_csv("meetings.csv", index=False)
    command = "replay meetings.csv --time when --every 1d --window 72h --events"
    done = CliRunner().invoke(main, [*command.split(), "events.jsonl"])
    assert done.stdout.startswith("node,time,cluster\n")
    assert len(done.stdout.splitlines()) == 17
    assert "3 epochs, 2 births, 1 death" in done.stderr
    events = list(map(json.loads, Path("events.jsonl").read_text().splitlines()))
    assert story(events) == story(replay("meetings.csv", "when", 86400, 3 * 86400).events)
    refused = CliRunner().invoke(main, [*command.split(), "meetings.csv"])
    assert (refused.exit_code, len(pd.read_csv("meetings.csv"))) == (1, 24)


def test_the_example(capsys):
    runpy.run_path(str(Path(__file__).parents[2] / "examples/live.py"), run_name="__main__")
    printed = capsys.readouterr().out
    assert all(word in printed for word in ("birth", "death", "merge", "split"))


@pytest.mark.parametrize("hierarchical", [False, True])
def test_the_table_of_communities_agrees_with_the_history(hierarchical):
    rng = np.random.default_rng(0)
    source, time = rng.integers(300, size=2000), np.arange(2000)
    edges = {"source": source, "target": source + rng.integers(1, 5, 2000), "time": time}
    result = replay(edges, every=200, window=500, hierarchical=hierarchical)
    table, history = pickle.loads(pickle.dumps(result)).communities.to_pandas(), result.history
    sizes = table.set_index(["time", "cluster"])["size"]
    members = history.to_pandas().groupby(["time", "cluster"])["node"].agg(set)
    assert (sizes[members.index] == members.map(len)).all()
    tops = table.set_index(["time", "cluster"])["top_members"][members.index]
    assert all(set(map(int, top.split(", "))) <= members[at] for at, top in tops.items())
    assert ((table.joined - table.left).groupby(table.cluster).cumsum() == table["size"]).all()
    assert (table.weight_change.groupby(table.cluster).cumsum() == table.weight).all()
    below = table[table.parent >= 0].groupby(["time", "parent"])["size"].sum()
    assert (len(below) > 0, below.tolist()) == (hierarchical, sizes[below.index].tolist())


def test_the_plot_names_the_top_members(meetings, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    meetings.replace("a", r"$\a$").to_csv("meetings.csv", index=False)
    command = "replay meetings.csv --time when --every 1d --communities table.csv --plot "
    assert CliRunner().invoke(main, command + "flows.svg --hierarchical").exit_code == 0
    assert pd.read_csv("table.csv")["top_members"][0] == r"$\a$, b, c"
    assert all(text in Path("flows.svg").read_text() for text in (r"#0: $\a$, b", "2020-01-09"))
    assert "the extension must be" in CliRunner().invoke(main, command + "flows.txt").stderr


@pytest.mark.parametrize("op", [None, "delete"])
@pytest.mark.parametrize("target", [1, 2])
def test_a_replay_with_next_to_nothing_has_a_plot(op, target):
    result = replay({"source": [1], "target": [target], "time": [0], "op": [op]})
    assert len(result.plot().legends[0].get_texts()) == len(result.communities)
