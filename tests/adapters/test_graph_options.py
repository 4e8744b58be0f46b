import subprocess
import sys
from datetime import timedelta

import numpy as np
import pyarrow as pa
import pytest

from warmcut import InputError, to_graph
from warmcut.adapters.options import GraphOptions
from warmcut.adapters.times import duration

TYPES = {"source_type": "user", "target_type": "item"}


@pytest.mark.filterwarnings("error", "ignore::ResourceWarning")
@pytest.mark.parametrize(
    ("nodes", "types", "ignored"),
    [
        *((nodes, {}, []) for nodes in (None, (), [])),
        *((nodes, {}, [17]) for nodes in (17, "17", 17.0, np.int64(17), (17,), {17}, ["17"])),
        *(
            (nodes, {}, [3, 17])
            for nodes in ((3, 17), ("3", 17), np.array([3, 17]), pa.array([3, 17]))
        ),
        *(
            (nodes, TYPES, [("user", 17)])
            for nodes in (("user", 17), ("user", np.int8(17)), "user:17", [("user", "17")])
        ),
        (("user:17", "item:3"), TYPES, [("user", 17), ("item", 3)]),
        ((("user", 17), ("item", 3)), TYPES, [("user", 17), ("item", 3)]),
    ],
)
def test_every_way_to_name_the_nodes_to_ignore(nodes, types, ignored):
    assert to_graph([(17, 3), (1, 17), (1, 2)], ignore_nodes=nodes, **types).ignored == ignored


def test_a_tuple_warns_only_of_the_members_that_are_absent():
    with pytest.warns(UserWarning, match="graph: nul$"):
        assert to_graph([("a", "b")], ignore_nodes=("a", "nul")).ignored == ["a"]


@pytest.mark.parametrize(
    "options",
    [
        {"repeats": "max"},
        {"source_type": "user"},
        {"max_degree": 0},
        {"ignore_nodes": [None]},
        {"ignore_nodes": [[1]]},
        {"ignore_nodes": float("nan")},
    ],
)
def test_a_bad_option_is_named(options):
    with pytest.raises(InputError, match=next(iter(options))):
        GraphOptions(**options)


def test_spans_of_every_kind():
    spans = 5400, "5400", "90m", "1.5h", timedelta(minutes=90), np.timedelta64(90, "m")
    assert {duration(span) for span in spans} == {5400}
    for span in "long", "0d", -1, True, float("inf"), None:
        with pytest.raises(InputError, match="every must be"):
            duration(span, "every")


def test_options_and_times_import_nothing_heavy():
    modules = "warmcut.adapters.options, warmcut.adapters.times, warmcut.cli.options"
    code = f"import sys, {modules}; assert not {{'numpy', 'pyarrow'}} & set(sys.modules)"
    subprocess.run([sys.executable, "-c", code], check=True)
