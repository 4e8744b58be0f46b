"""Graphs of points, and the scikit-learn estimator."""

import numpy as np
import pytest
import scipy.sparse as sp
from scipy.spatial.distance import cdist
from sklearn import cluster, datasets
from sklearn.metrics import adjusted_rand_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import check_estimator

import warmcut


@pytest.mark.parametrize(
    ("dimensions", "metric", "form"),
    [(3, "euclidean", list), (40, "euclidean", np.array), (5, "cosine", sp.coo_array)],
)
def test_the_knn_graph_matches_brute_force(dimensions, metric, form):
    points = np.random.default_rng(0).normal(size=(200, dimensions))
    chosen = cdist(points, points, metric).argsort(axis=1).argsort(axis=1) <= 7
    np.fill_diagonal(chosen, False)
    graph = warmcut.knn_graph(form(points), 7, metric=metric)
    assert np.array_equal(graph.to_scipy().toarray(), chosen / 2 + chosen.T / 2)


def test_equal_points_each_get_their_neighbours():
    assert warmcut.knn_graph(np.zeros((30, 2)), 4).total_weight == 30 * 4 / 2


@pytest.mark.parametrize("threshold", [0, 0.2])
def test_the_gaussian_graph_matches_brute_force(threshold):
    points = np.random.default_rng(0).normal(size=(100, 3))
    points[1] = points[0]
    weights = np.exp(-cdist(points, points, "sqeuclidean") / (2 * 0.7**2)) - np.eye(100)
    graph = warmcut.gaussian_graph(points, 0.7, threshold=threshold)
    assert np.allclose(graph.to_scipy().toarray(), weights * (weights >= threshold), atol=0)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: warmcut.knn_graph([[0], [1]], 2), "from 1 to 1"),
        (lambda: warmcut.knn_graph([0, 1, 2], 1), "shape"),
        (lambda: warmcut.knn_graph([[0], [np.nan], [2]], 1), "point 1 holds NaN"),
        (lambda: warmcut.knn_graph([["a"], ["b"]], 1), "real numbers"),
        (lambda: warmcut.gaussian_graph([[0], [1]], 0), "sigma must be"),
        (lambda: warmcut.gaussian_graph([[0], [1]], 1, threshold=2), "threshold must be"),
        (lambda: warmcut.gaussian_graph(np.zeros((400_000, 1)), 1), "not enough memory"),
        (lambda: warmcut.SpectralClustering(2, affinity="near").fit(np.eye(3)), "affinity must"),
    ],
)
def test_bad_points_are_named(call, message):
    with pytest.raises(warmcut.WarmcutError, match=message):
        call()


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.SkipTestWarning")
@pytest.mark.parametrize("options", [{}, {"n_clusters": 2, "method": "exact"}])
def test_the_estimator_passes_scikit_learns_checks(options):
    results = check_estimator(warmcut.SpectralClustering(**options))
    assert {result["status"] for result in results} <= {"passed", "skipped"}


@pytest.mark.parametrize("options", [{"affinity": "nearest_neighbors"}, {"gamma": 20}])
@pytest.mark.parametrize("shape", ["moons", "circles"])
def test_it_replaces_scikit_learns_in_a_pipeline(shape, options):
    make, more = getattr(datasets, f"make_{shape}"), {"factor": 0.4} if shape == "circles" else {}
    points, truth = make(400, noise=0.06, random_state=0, **more)
    theirs = cluster.SpectralClustering(2, random_state=0, **options)
    ours = warmcut.SpectralClustering(**theirs.get_params())
    assert (
        adjusted_rand_score(truth, make_pipeline(StandardScaler(), ours).fit_predict(points)) > 0.98
    )


def test_the_estimator_goes_past_the_eigensolvers_limit_and_chooses_k():
    groups = np.arange(6000) // 10
    points = np.random.default_rng(0).normal(100.0 * groups[:, None], size=(6000, 2))
    model = warmcut.SpectralClustering(700, affinity="nearest_neighbors", random_state=0)
    assert len(set(model.fit_predict(points))) == 700
    assert adjusted_rand_score(groups, model.set_params(n_clusters=None).fit_predict(points)) == 1


@pytest.mark.filterwarnings("ignore:Graph is not fully connected")
@pytest.mark.parametrize(
    "affinity", ["rbf", "nearest_neighbors", "precomputed", "precomputed_nearest_neighbors"]
)
def test_affinities_are_scikit_learns(affinity):
    points, truth = datasets.make_blobs(90, centers=[[0, 0], [6, 0], [0, 6]], random_state=0)
    distances = cdist(points, points)
    inputs = {"precomputed": np.exp(-distances), "precomputed_nearest_neighbors": distances}
    ours, theirs = (
        library.SpectralClustering(3, affinity=affinity, random_state=0).fit(
            inputs.get(affinity, points)
        )
        for library in (warmcut, cluster)
    )
    difference = sp.csr_array(ours.affinity_matrix_ - theirs.affinity_matrix_).toarray()
    assert not (difference * (1 - np.eye(90))).any()
    assert adjusted_rand_score(truth, ours.labels_) > 0.95


def test_a_dense_kernel_is_thinned_without_changing_its_cuts():
    points, truth = datasets.make_blobs([900, 200], centers=[[0, 0], [5, 0]], random_state=0)
    model = warmcut.SpectralClustering(2, gamma=0.5, random_state=0).fit(points)
    whole = warmcut.Clustering(model.labels_, warmcut.to_graph(model.affinity_matrix_))
    assert model.clustering_.graph.edges < whole.graph.edges / 5
    assert model.clustering_.ratio_cut == pytest.approx(whole.ratio_cut, rel=0.1)
    assert adjusted_rand_score(truth, model.labels_) > 0.95


def test_faint_clusters_are_not_lost_to_thinning():
    points, truth = datasets.make_blobs(450, centers=4, n_features=5, random_state=3)
    labels = warmcut.SpectralClustering(4, gamma=1e-4, random_state=0).fit_predict(points)
    assert adjusted_rand_score(truth, labels) == 1
