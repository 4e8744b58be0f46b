"""The kernel, the filters and the spectrum, against dense algebra."""

import numpy as np
import pytest
from synthetic import adjacency, blocks

from warmcut.core.base.adjacency import Adjacency
from warmcut.core.base.noise import noise
from warmcut.core.spectral.chebyshev import Filter, jackson
from warmcut.core.spectral.features import regularizer, sketch
from warmcut.core.spectral.kmeans import nearest
from warmcut.core.spectral.laplacian import Laplacian
from warmcut.core.spectral.spectrum import estimate_spectrum


@pytest.fixture(scope="module")
def graph():
    source, target, _ = blocks(400, 4)
    return adjacency(source, target, np.random.default_rng(0).uniform(0.5, 2, len(source)))


def dense(graph, objective, tau=0.0):
    weights = graph.to_scipy().toarray()
    if objective == "ratio":
        return np.diag(graph.degree) - weights
    root = np.sqrt(graph.degree + tau)
    return np.eye(graph.n) - weights / root / root[:, None]


@pytest.mark.parametrize(("objective", "tau"), [("normalized", 0), ("normalized", 9), ("ratio", 0)])
@pytest.mark.parametrize("columns", [1, 40])
def test_a_filter_scales_each_eigenvector_by_its_gain(graph, objective, tau, columns):
    laplacian = Laplacian.of(graph, objective, tau)
    values, vectors = np.linalg.eigh(dense(graph, objective, tau))
    signals = np.random.default_rng(1).normal(size=(graph.n, columns))

    def heat(eigenvalues):
        return np.exp(-5 * eigenvalues / laplacian.bound)

    filtered = Filter.through(heat, (0, laplacian.bound), 25).apply(laplacian, signals)
    np.testing.assert_allclose(filtered, vectors * heat(values) @ vectors.T @ signals, atol=1e-5)


def test_a_damped_step_stays_between_0_and_1_and_falls_at_its_cut():
    step = Filter.low_pass(0.6, (0, 2), jackson(80))
    gains = step.gain(np.linspace(0, 2, 2001))
    assert -1e-12 <= gains.min() <= gains.max() <= 1 + 1e-12
    np.testing.assert_allclose(step.gain([0.4, 0.6, 0.8]), [1, 0.5, 0], atol=0.01)


def test_rows_may_lie_anywhere_in_the_edge_arrays(graph):
    start = np.cumsum((graph.end - graph.start + 3)[::-1])[::-1] - (graph.end - graph.start)
    neighbours, weights = np.zeros(start[0] + graph.n, np.int32), np.full(start[0] + graph.n, 1e9)
    for to, first, last in zip(start, graph.start, graph.end, strict=True):
        neighbours[to : to + last - first] = graph.neighbours[first:last]
        weights[to : to + last - first] = graph.weights[first:last]
    gapped = Adjacency(start, start + graph.end - graph.start, neighbours, weights, graph.degree)
    features = [sketch(Laplacian.normalized(g), 4, 0).features for g in (graph, gapped)]
    np.testing.assert_array_equal(*features)


@pytest.mark.parametrize("width", [16, 32])
def test_float16_keeps_three_digits(graph, width):
    laplacian = Laplacian.normalized(graph)
    signals = noise(np.arange(graph.n, dtype=np.uint64), laplacian.scale, width, 0)
    step = Filter.low_pass(0.4, (0, 2), jackson(30))
    np.testing.assert_allclose(
        step.run(laplacian, signals, compact=True), step.run(laplacian, signals), atol=2e-3
    )


def test_the_designed_filter_is_close_to_the_projector(graph):
    tau = regularizer(graph)
    values = np.linalg.eigvalsh(dense(graph, "normalized", tau))
    gains = sketch(Laplacian.normalized(graph, tau), 4, 0).filter.gain(values)
    assert gains[:4].sum() / (2 * np.linalg.norm(gains)) > 0.9


def test_the_order_rises_as_the_gap_narrows():
    def order(mixing):
        graph = adjacency(*blocks(6000, 20, degree=16, mixing=mixing)[:2])
        return sketch(Laplacian.normalized(graph, regularizer(graph)), 20, 0).filter.order

    assert 2 * order(0.2) < order(0.65)


@pytest.mark.parametrize("objective", ["normalized", "ratio"])
def test_the_estimated_spectrum_counts_like_the_true_one(graph, objective):
    values = np.linalg.eigvalsh(dense(graph, objective))
    spectrum = estimate_spectrum(Laplacian.of(graph, objective))
    assert spectrum.interval[0] <= values[0] + 1e-9
    assert spectrum.interval[1] >= values[-1]
    ranks = np.array([50, 200, 350])
    below = np.cumsum(spectrum.counts) - spectrum.counts / 2
    np.testing.assert_allclose(np.interp(values[ranks], spectrum.values, below), ranks, atol=20)


def test_noise_follows_the_key_and_is_white():
    keys = np.arange(20_000, dtype=np.uint64)
    signals = noise(keys, np.ones(len(keys)), 32, seed=3)
    np.testing.assert_array_equal(noise(keys[[7, 2]], np.ones(2), 16, 3), signals[[7, 2], :16])
    np.testing.assert_allclose(signals.T @ signals / len(keys), np.eye(32), atol=0.04)


@pytest.mark.parametrize(("count", "width"), [(1, 1), (5, 3), (33, 16), (100, 32)])
def test_the_nearest_centre_is_the_one_that_brute_force_finds(count, width):
    rng = np.random.default_rng(0)
    points, centres = (rng.normal(size=(n, width)).astype(np.float32) for n in (501, count))
    squares = np.square(points[:, None] - centres).sum(axis=2)
    labels, distance = nearest(points, centres)
    np.testing.assert_array_equal(labels, squares.argmin(axis=1))
    np.testing.assert_allclose(distance, squares.min(axis=1), atol=1e-4)
