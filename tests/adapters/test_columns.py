from datetime import UTC, date, datetime

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

from warmcut import InputError
from warmcut.adapters.columns import as_list, time_column, weight_column
from warmcut.adapters.edges import EdgeTable

KINDS = [list, tuple, np.array, pa.array, pd.Series, pd.Index, pl.Series]


def edge_columns(*columns):
    edges = EdgeTable(dict(zip(("source", "target", "weight"), columns, strict=False)))
    return list(edges.checked().columns.values())


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("ids", [[3, -1], ["a", "é"]])
def test_every_kind_of_column_gives_the_same_values(kind, ids):
    source, target, weights = edge_columns(kind(ids), kind(ids[::-1]), kind([1, 2]))
    assert (as_list(source), as_list(target), weights.tolist()) == (ids, ids[::-1], [1.0, 2.0])


def test_one_number_weighs_every_edge():
    assert edge_columns([1, 2], [2, 3], 0.5)[2].tolist() == [0.5, 0.5]


def test_a_string_is_no_column():
    with pytest.raises(InputError, match="must be a list or an array"):
        edge_columns("ab", "cd")


@pytest.mark.parametrize("kind", [list, pa.array])
def test_an_optional_weight_may_be_null_but_not_nan(kind):
    ends = [1, 2], [2, 3]
    weights = weight_column(kind([None, 2.0]), *ends, optional=True)
    np.testing.assert_array_equal(weights, [np.nan, 2])
    with pytest.raises(InputError, match=r"row 1: edge \(2, 3\) has the weight nan"):
        weight_column(kind([None, np.nan]), *ends, optional=True)
    with pytest.raises(InputError, match=r"row 0: edge \(1, 2\) has no weight"):
        weight_column(kind([None, 2.0]), *ends)


@pytest.mark.parametrize("kind", [list, pa.array, pd.Series])
@pytest.mark.parametrize(
    "moment",
    [
        86400,
        "1970-01-02",
        "1970-01-02T01:00:00+01:00",
        date(1970, 1, 2),
        datetime(1970, 1, 2),
        datetime(1970, 1, 2, tzinfo=UTC),
    ],
)
def test_times_become_unix_seconds(kind, moment):
    assert time_column(kind([moment])).tolist() == [86400]
    np.testing.assert_array_equal(time_column(kind([moment, None]), optional=True), [86400, np.nan])


def test_a_date_that_could_be_read_two_ways_is_refused():
    with pytest.raises(InputError, match="row 1: the time '01/02/2024' is not a number or an ISO"):
        time_column(pa.array(["2024-01-02", "01/02/2024"]))
