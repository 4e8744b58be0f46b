"""The same rows and options give one graph, or one refusal, through every entry point."""

import math
import random
from collections import Counter
from itertools import combinations, product

import dask.dataframe as dd
import entry_points as way
import numpy as np
import pandas as pd
import pytest
from database_hosts import falkordb_server  # noqa: F401
from entry_points import dask_client, ends  # noqa: F401

import warmcut

TABLES = [way.table, way.pandas, way.csv_file, way.parquet_file]
LIBRARIES = [way.networkx, way.igraph_]
DATABASES = [way.ladybug, way.falkordb, way.attach]
LIVE = [way.live, way.from_graph, way.replay]
QUICK = [*TABLES, *LIBRARIES, *DATABASES, *LIVE]
ALL = [*QUICK, way.dask, way.topic]  # the last two take up to a second, so they get fewer cases


def through(entry_points):
    return pytest.mark.parametrize("entry", entry_points, ids=lambda entry: entry.__name__)


def each(name, values):
    return pytest.mark.parametrize(name, values, ids=repr)


def as_rows(edges):
    return [{"source": a, "target": b, "weight": float(weight)} for a, b, weight in edges]


# Four cliques. The first two are close, and so are the last two.
CLIQUES = [range(first, first + 5) for first in (0, 5, 10, 15)]
BRIDGES = [(0, 5), (1, 6), (2, 7), (3, 8), (10, 15), (11, 16), (12, 17), (13, 18), (9, 14)]
PLAIN = as_rows((a, b, 1) for a, b in [*(e for c in CLIQUES for e in combinations(c, 2)), *BRIDGES])
QUARTERS = set(map(frozenset, CLIQUES))
HALVES = {frozenset(range(10)), frozenset(range(10, 20))}

HUB = 99
AWKWARD = [
    *PLAIN,
    *as_rows([(1, 0, 2.5), (0, 1, 0.25), (6, 5, 3), (16, 17, 0)]),  # repeats, in both directions
    *as_rows([(3, 3, 7), (40, 40, 1), (41, 2, 0)]),  # self loops, and a weight of nothing
    *as_rows((HUB, node, 0.5) for node in range(20)),
]
TYPES = {"source_type": "user", "target_type": "item"}


def oracle(rows, options, ignored=()):
    """The weight of each pair, by the rules of docs/graphs.md."""
    pairs = {}
    for row in rows:
        pair, weight = frozenset(ends(row, options)), row["weight"]
        weight = 1 if options.get("weight", "weight") is None else weight
        pairs[pair] = weight + (0 if options.get("repeats") == "last" else pairs.get(pair, 0))
    pairs = {pair: weight for pair, weight in pairs.items() if weight and len(pair) == 2}
    pairs = {pair: weight for pair, weight in pairs.items() if pair.isdisjoint(ignored)}
    neighbours = Counter(node for pair in pairs for node in pair)
    hubs = {node for node in neighbours if neighbours[node] > options.get("max_degree", math.inf)}
    return {pair: weight for pair, weight in pairs.items() if pair.isdisjoint(hubs)}


def modularity(pairs, labels):
    total, volume = sum(pairs.values()), Counter()
    for pair, weight in pairs.items():
        for node in pair:
            volume[labels[node]] += weight
    inside = sum(weight for (a, b), weight in pairs.items() if labels[a] == labels[b])
    return inside / total - sum((part / total / 2) ** 2 for part in volume.values())


def assert_graph(outcome, pairs):
    """Where the graph is not shown, its weight and its labels' modularity give it away."""
    assert outcome.labels.keys() == set().union(*pairs)
    assert outcome.total_weight == pytest.approx(sum(pairs.values()))
    assert outcome.modularity == pytest.approx(modularity(pairs, outcome.labels))
    if outcome.pairs is not None:
        assert outcome.pairs == pytest.approx(pairs)


@through(ALL)
@each("options", [{}, {"repeats": "last", "max_degree": 12}, TYPES])
def test_the_rows_give_one_graph(request, entry, options):
    assert_graph(entry(request, AWKWARD, options), oracle(AWKWARD, options))


@through([*QUICK, way.dask])
def test_bipartite_is_short_for_two_types(request, entry):
    options = {"bipartite": True, "repeats": "last"}
    assert_graph(entry(request, AWKWARD, options), oracle(AWKWARD, options))


@through([entry for entry in QUICK if entry is not way.live] + [way.dask])
def test_without_weights_every_row_counts_once(request, entry):
    assert_graph(entry(request, AWKWARD, {"weight": None}), oracle(AWKWARD, {"weight": None}))


@through([way.table, way.csv_file, *LIBRARIES, *LIVE])
@each("spelling", [HUB, "99", np.int64(HUB), [HUB], (HUB,), {HUB}, ["99"], np.array([HUB])])
def test_a_node_to_ignore_has_many_spellings(request, entry, spelling):
    assert_graph(entry(request, AWKWARD, {"ignore_nodes": spelling}), oracle(AWKWARD, {}, [HUB]))


@pytest.mark.parametrize(
    ("entry", "spelling"),
    [
        *product(QUICK, [("user", HUB), [("user", HUB)], "user:99", [("user", np.int64(HUB))]]),
        *product([way.dask, way.topic], [("user", HUB)]),
    ],
    ids=lambda value: getattr(value, "__name__", repr(value)),
)
def test_a_typed_node_to_ignore_has_many_spellings(request, entry, spelling):
    outcome = entry(request, AWKWARD, TYPES | {"ignore_nodes": spelling})
    assert_graph(outcome, oracle(AWKWARD, TYPES, [("user", HUB)]))


@through(ALL)
def test_an_ignored_neighbour_does_not_count_towards_max_degree(request, entry):
    options = TYPES | {"ignore_nodes": [("user", HUB)], "max_degree": 4}
    pairs = oracle(AWKWARD, options, [("user", HUB)])
    nodes = set().union(*pairs)
    assert ("item", 4) in nodes  # its fifth neighbour is the hub
    assert ("user", 0) not in nodes
    assert_graph(entry(request, AWKWARD, options), pairs)


@through(QUICK)
def test_nodes_to_ignore_may_be_none_or_an_iterator(request, entry):
    assert_graph(entry(request, AWKWARD, {"ignore_nodes": None}), oracle(AWKWARD, {}))
    outcome = entry(request, AWKWARD, TYPES | {"ignore_nodes": iter([("user", HUB)])})
    assert_graph(outcome, oracle(AWKWARD, TYPES, [("user", HUB)]))


@through(ALL)
@each("options", [{"k": 2}, {"resolution": 0.3}, {"min_cluster_size": 6}])
def test_the_method_follows_its_options(request, entry, options):
    assert entry(request, PLAIN, options).groups() == HALVES


@through(QUICK)
@each("seed", [0, -1, None, 2**70, np.int64(5)])
def test_any_integer_or_none_is_a_seed(request, entry, seed):
    assert entry(request, PLAIN, {"seed": seed}).groups() == QUARTERS


def weak_structure(scale=1.0):
    """A graph with no clear answer, on which any difference in the run shows in the labels."""
    rng = random.Random(1)
    pairs = rng.sample(list(combinations(range(120), 2)), 400)
    return as_rows((a, b, rng.choice([1, 2, 3]) * scale) for a, b in pairs)


@through([*TABLES[1:], *LIBRARIES, way.ladybug, way.falkordb])
def test_one_graph_and_seed_give_the_same_labels(request, entry):
    rows = weak_structure()
    wanted = way.table(request, rows, {"seed": 3}).labels
    assert entry(request, rows[::-1], {"seed": 3}).labels == wanted


@through([way.table, *LIVE, way.dask])
def test_the_unit_of_the_weights_changes_no_label(request, entry):
    wanted = entry(request, weak_structure(), {}).labels
    for scale in 0.1, 3e7:
        assert entry(request, weak_structure(scale), {}).labels == wanted


@through(ALL)
@each("weight", [-1, math.inf, math.nan])
def test_a_bad_weight_is_refused(request, entry, weight):
    with pytest.raises(warmcut.InputError, match=r"weight|JSON"):  # JSON has no NaN or infinity
        entry(request, [*PLAIN, *as_rows([(0, 19, weight)])], {})


@through([*QUICK, way.dask])
@each(
    "options",
    [
        {"k": 0},
        {"resolution": 0},
        {"min_cluster_size": 0},
        {"seed": 1.5},
        {"repeats": "max"},
        {"max_degree": 0},
        {"max_degree": True},
    ],
)
def test_a_bad_option_is_refused_by_its_name(request, entry, options):
    with pytest.raises(warmcut.InputError, match=rf"\b{next(iter(options))} must be"):
        entry(request, PLAIN, options)


@through([*TABLES, way.from_graph, way.replay, way.dask])
def test_a_column_that_happens_to_be_called_id_drops_no_row(request, entry):
    rows = [row | {"id": f"mail {row['source']}"} for row in PLAIN]
    options = {}
    if entry is way.replay:  # in a stream, such rows could as well be upserts
        with pytest.raises(warmcut.InputError, match="id=False"):
            entry(request, rows, options)
        options = {"id": False}
    assert_graph(entry(request, rows, options), oracle(PLAIN, {}))


def change_log(source, target, op, id=None):
    rows = [row | {"id": f"e{number}", "op": None} for number, row in enumerate(PLAIN)]
    weight = 4.0 if op is None else None
    return [*rows, {"source": source, "target": target, "weight": weight, "id": id, "op": op}]


CHANGES = {
    "delete": (change_log(1, 0, "delete"), PLAIN[1:]),
    "delete by id": (change_log(0, 1, "delete", "e0"), PLAIN[1:]),
    "delete_node": (change_log(0, None, "delete_node"), [r for r in PLAIN if r["source"] != 0]),
    "upsert": (change_log(0, 19, None, "e0"), [*PLAIN[1:], *as_rows([(0, 19, 4)])]),
}


@through([way.live, way.replay, way.topic])
@each("change", CHANGES)
def test_a_stream_applies_a_change_log(request, entry, change):
    rows, left = CHANGES[change]
    assert_graph(entry(request, rows, {}), oracle(left, {}))


@through([*TABLES, way.dask])
@each("op", ["delete", "DELETE", "delete_node", True])
def test_a_static_run_refuses_a_change_log(request, entry, op):
    insert = False if op is True else "insert"
    rows = [*(row | {"op": insert} for row in PLAIN), PLAIN[0] | {"op": op}]
    with pytest.raises(warmcut.InputError, match="change log"):
        entry(request, rows, {})


@through([*TABLES, way.dask])
def test_a_static_run_refuses_upserts(request, entry):
    with pytest.raises(warmcut.InputError, match="change log"):
        entry(request, CHANGES["upsert"][0], {})


def test_a_file_that_declares_two_kinds_of_node_has_them_everywhere(tmp_path):
    path = tmp_path / "out.ratings"
    path.write_text("% bip positive\n1 1 1 10\n1 2 1 20\n2 1 1 30\n3 3 1 40\n")
    assert len(warmcut.cluster(path).nodes) == 6
    assert len(warmcut.LiveClustering.from_graph(path)) == 6
    assert warmcut.replay(path, time="4").events[-1]["nodes"] == 6


def test_nodes_that_a_graph_ignores_stay_out_of_a_live_graph_made_from_it():
    edges = [(row["source"], row["target"]) for row in AWKWARD]
    live = warmcut.LiveClustering.from_graph(warmcut.to_graph(edges, ignore_nodes=[HUB]))
    live.add_edges([HUB], [0])
    assert live.labels([HUB]).tolist() == [-1]


def test_a_result_on_dask_has_the_look_ups_of_a_local_one(dask_client):  # noqa: F811
    result = warmcut.cluster(dd.from_pandas(pd.DataFrame(PLAIN), npartitions=2))
    assert (len(result), 19 in result, 20 in result) == (20, True, False)
    assert result.members(result[7]) == [5, 6, 7, 8, 9]
    assert result.to_pandas().set_index("node")["cluster"].to_dict() == result.to_dict()
