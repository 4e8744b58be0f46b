import numpy as np
import pytest
import synthetic
from hypothesis import given
from hypothesis import strategies as st

from warmcut.core.base import threads
from warmcut.core.base.assemble import assemble, pack_symmetric

ROWS = st.lists(st.tuples(st.integers(0, 8), st.integers(0, 8), st.sampled_from([0, 0.1, 1, 7.5])))


def assert_same(graph, expected):
    for name in "start", "end", "neighbours", "weights", "degree":
        np.testing.assert_array_equal(getattr(graph, name), getattr(expected, name), name)


@given(ROWS, st.sampled_from(["sum", "last"]), st.booleans())
def test_matches_a_dense_model(rows, repeats, weighted):
    dense = np.zeros((9, 9))
    for u, v, weight in rows:
        if u != v:
            before = dense[u, v] if repeats == "sum" else 0
            dense[u, v] = dense[v, u] = before + (weight if weighted else 1)
    source, target, weights = np.array(rows).reshape(-1, 3).T
    graph = assemble(9, source, target, weights if weighted else None, repeats)
    np.testing.assert_array_equal(graph.to_scipy().toarray(), dense)
    np.testing.assert_allclose(graph.degree, dense.sum(axis=1))
    assert len(graph.neighbours) == np.count_nonzero(dense)


@pytest.mark.parametrize(("nodes", "rows"), [(64, 300_000), (4096, 50_000), (200_000, 300_000)])
@pytest.mark.parametrize("count", [1, 2])
def test_matches_scipy_across_buckets_and_threads(nodes, rows, count, monkeypatch):
    monkeypatch.setattr(threads, "thread_count", lambda: count)
    rng = np.random.default_rng(nodes)
    source, target = rng.integers(nodes, size=(2, rows))
    source[::3] = nodes - 1  # a hub
    weights = rng.integers(4, size=rows) / 2
    expected = synthetic.adjacency(source, target, weights, nodes)
    assert_same(assemble(nodes, source, target, weights), expected)


@given(ROWS, st.integers(0, 8), st.integers(0, 8))
def test_only_a_symmetric_matrix_is_packed_as_it_is(rows, u, v):
    graph = assemble(9, *np.array(rows).reshape(-1, 3).T)
    matrix = graph.to_scipy()
    assert_same(pack_symmetric(matrix.indptr, matrix.indices, matrix.data), graph)
    changed = matrix.tolil()
    changed[u, v] += 1
    changed = changed.tocsr()
    assert pack_symmetric(changed.indptr, changed.indices, changed.data) is None
