"""The parts of the method, for the user's own signals on a graph.

Each function takes anything that `to_graph` reads, and its options as `reading`. `objective`
chooses the Laplacian: I − D^-½ W D^-½ for "normalized", and D − W for "ratio". Rows follow
`to_graph(graph).nodes`.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from itertools import product
from numbers import Integral, Real
from typing import Any, get_args

import numpy as np
from numpy.typing import ArrayLike

from warmcut.adapters.graph import Graph
from warmcut.adapters.load import to_graph
from warmcut.adapters.results.node_values import NodeValues, signal_array
from warmcut.adapters.results.partitions import Labelling, to_labelling
from warmcut.core.base.adjacency import Adjacency
from warmcut.core.base.arrays import Floats
from warmcut.core.base.checks import check_choice, check_integer, checked_seed
from warmcut.core.base.choices import ObjectiveName
from warmcut.core.base.components import WIDEST_RANGE, components
from warmcut.core.base.errors import InputError
from warmcut.core.spectral.chebyshev import Filter, Interval, jackson
from warmcut.core.spectral.eigencount import Moments, projector
from warmcut.core.spectral.features import regularizer, sketch
from warmcut.core.spectral.interpolation import Roughness, check_work, interpolate_labels
from warmcut.core.spectral.kmeans import unit_rows
from warmcut.core.spectral.laplacian import Laplacian

_ORDER = 50
_MOST_ORDER = 5_000
_ORDERS = _ORDER, 100, 200, 400, 800, 1_600, _MOST_ORDER
_COUNTED_EXACTLY = 500  # nodes; a dense solver is quicker there than any estimate


@dataclass(frozen=True, eq=False, repr=False)
class FourierBasis:
    """Column j of `vectors` is the Laplacian's eigenvector for `eigenvalues[j]`, ascending."""

    eigenvalues: Floats
    vectors: NodeValues

    @property
    def nodes(self) -> list[Any]:
        return self.vectors.nodes

    def transform(self, signals: Any) -> Floats:
        """Uᵀx: the coefficient of each eigenvector in each signal."""
        return np.asarray(self.vectors.values.T @ signal_array(self.vectors.graph, signals))

    def inverse(self, coefficients: ArrayLike) -> NodeValues:
        """U c: the signals with these coefficients."""
        coefficients, count = np.atleast_1d(coefficients), len(self.eigenvalues)
        if len(coefficients) != count:
            raise InputError(f"there are {len(coefficients):,} coefficients for {count:,} vectors")
        return NodeValues(self.vectors.graph, self.vectors.values @ coefficients)

    def __repr__(self) -> str:
        count, top = len(self.eigenvalues), self.eigenvalues[-1]
        return f"<FourierBasis: {count:,} vectors on {len(self.vectors):,} nodes, up to {top:.3g}>"


def embed(
    graph: Any,
    k: int,
    *,
    dimensions: int = 32,
    objective: ObjectiveName = "normalized",
    seed: int | None = 0,
    **reading: Any,
) -> NodeValues:
    """The default method's node features: random signals, filtered down to about k eigenvectors.

    Rows have length 1, so a dot product is a cosine. A node without edges has a row of zeros.

    Returns:
        A row of `dimensions` numbers for each node.

    Raises:
        InputError: For a bad graph or option, such as a k above the number of nodes.
    """
    built, seed = _read(graph, objective, reading), checked_seed(seed)
    check_integer("k", k, least=1, most=built.n)
    check_integer("dimensions", dimensions, least=1, most=1024)
    adjacency, place = built.canonical()
    laplacian = Laplacian.of(adjacency, objective, regularizer(adjacency))
    seeds = [checked_seed(seed + (block << 32)) for block in range(-(-dimensions // 32))]
    sketches = [sketch(laplacian, k, own, width=32).features for own in seeds]
    features = np.hstack(sketches)[place, :dimensions]
    features[built.adjacency.degree == 0] = 0
    return NodeValues(built, unit_rows(np.ascontiguousarray(features)))


def filter_signals(
    graph: Any,
    signals: Any,
    gain: Callable[[float], float] | None = None,
    *,
    cutoff: float | None = None,
    order: int | None = None,
    objective: ObjectiveName = "normalized",
    **reading: Any,
) -> NodeValues:
    """h(L) x, for a polynomial h, to about six digits.

    Args:
        signals: An array with one value or row for each node, or a mapping from nodes to those.
        gain: h follows this function of an eigenvalue.
        cutoff: In place of `gain`: h is a low-pass filter that falls from 1 to 0 around here.
        order: The degree of h. By default 50, or as much more as it takes to follow `gain`.

    Returns:
        The filtered signals, in the shape in which they came.

    Raises:
        InputError: If a node has no finite signal, or no polynomial follows `gain`.

    >>> mean = filter_signals([("a", "b")], {"a": 1, "b": 0}, lambda eigenvalue: 1 - eigenvalue / 2)
    >>> round(float(mean["b"]), 4)
    0.5
    """
    if (gain is None) == (cutoff is None):
        raise InputError("give either a gain function or a cutoff")
    if order is not None:
        check_integer("order", order, least=1, most=_MOST_ORDER)
    built = _read(graph, objective, reading)
    values = signal_array(built, signals)
    laplacian = _laplacian(built.adjacency, objective)
    interval = 0.0, laplacian.bound
    if gain is None:
        chosen = Filter.low_pass(_number("cutoff", cutoff), interval, jackson(order or _ORDER))
    elif order is None:
        chosen = _following(_checked_gain(gain), interval)
    else:
        chosen = Filter.through(_checked_gain(gain), interval, order)
    # The filter runs in float32, so the size of the gains is taken out of it.
    size = float(np.abs(chosen.coefficients).max()) or 1.0
    unit = Filter(chosen.coefficients / size, interval)
    filtered = unit.apply(laplacian, values.reshape(built.n, -1)) * size
    return NodeValues(built, filtered.reshape(values.shape))


def fourier_basis(
    graph: Any, k: int | None = None, *, objective: ObjectiveName = "normalized", **reading: Any
) -> FourierBasis:
    """The Laplacian's eigenvectors: all of them (up to 5,000 nodes), or the first k.

    Raises `InputError` for a bad graph or option, and `TooLargeError` beyond the solver's limits.
    """
    from warmcut.core.spectral.eigen import lowest_eigenpairs

    built = _read(graph, objective, reading)
    if k is not None:
        check_integer("k", k, least=1, most=built.n)
    adjacency, place = built.canonical()
    eigenpairs = lowest_eigenpairs(adjacency, k or built.n, objective)
    eigenpairs.warn_if_rough()
    return FourierBasis(eigenpairs.values, NodeValues(built, eigenpairs.vectors[place]))


def eigencount(
    graph: Any,
    cutoff: float,
    *,
    order: int = _ORDER,
    objective: ObjectiveName = "normalized",
    seed: int | None = 0,
    **reading: Any,
) -> float:
    """About how many eigenvalues are at most `cutoff`. Up to 500 nodes, exactly.

    Raises `InputError` for a bad graph or option.
    """
    seed = checked_seed(seed)
    built, cutoff = _read(graph, objective, reading), _number("cutoff", cutoff)
    check_integer("order", order, least=1, most=_MOST_ORDER)
    if built.n <= _COUNTED_EXACTLY:
        values = fourier_basis(built, objective=objective).eigenvalues
        return float(np.count_nonzero(values <= cutoff + 1e-12 * values[-1]))
    if cutoff < 0:
        return 0.0
    estimate = _moments(built, objective, order, seed).count_below(cutoff)
    return float(np.clip(estimate, _zero_eigenvalues(built), built.n))


def kth_eigenvalue(
    graph: Any,
    k: int,
    *,
    order: int = _ORDER,
    objective: ObjectiveName = "normalized",
    seed: int | None = 0,
    **reading: Any,
) -> float:
    """About the k-th smallest eigenvalue, counted from 1. Up to 500 nodes, exactly.

    Raises `InputError` for a bad graph or option, such as a k above the number of nodes.
    """
    built, seed = _read(graph, objective, reading), checked_seed(seed)
    check_integer("k", k, least=1, most=built.n)
    check_integer("order", order, least=1, most=_MOST_ORDER)
    if built.n <= _COUNTED_EXACTLY:
        return float(fourier_basis(built, k, objective=objective).eigenvalues[-1])
    if k <= _zero_eigenvalues(built):
        return 0.0
    moments = _moments(built, objective, order, seed)
    # An eigenvalue at the cut counts a half.
    return moments.bisect(moments.count_below, k - 0.5)


def interpolate(
    graph: Any,
    known: Any,
    *,
    k: int | None = None,
    objective: ObjectiveName = "normalized",
    seed: int | None = 0,
    **reading: Any,
) -> NodeValues:
    """Spread the labels of a few nodes to all. A node that no label reaches gets None.

    Args:
        known: A dict from some nodes to their labels, or any other form that `certify` takes.
            In those, -1 means no label, as in scikit-learn; in a dict it is a label like any other.
        k: Count only the first k eigenvectors as smooth, as the textbook method does. That suits
            a graph with k clear clusters. By default, smooth means alike along edges.

    Returns:
        Each node's label.

    Raises:
        InputError: If `known` has no label, or names a node that the graph lacks.
    """
    built, seed = _read(graph, objective, reading), checked_seed(seed)
    codes, names = _known_labels(built, known)
    if codes.max() < 0:
        raise InputError("no node has a label to interpolate")
    if k is not None:
        check_integer("k", k, least=1, most=built.n)
    check_work(built.edges, len(names))
    # Components without a label have no answer, and would use up the smooth eigenvectors.
    adjacency, place = built.canonical()
    component = components(adjacency)[place]
    nodes = np.flatnonzero(np.isin(component, component[codes >= 0]))
    nodes = nodes[np.argsort(place[nodes])]
    laplacian = _laplacian(adjacency.subgraph(place[nodes]), objective)
    if k is None:
        roughness = Roughness.along_edges(laplacian)
    else:
        roughness = Roughness.above(projector(laplacian, k, _ORDER, seed), laplacian)
    given = np.flatnonzero(codes[nodes] >= 0).astype(np.int32)
    found, score = interpolate_labels(roughness, given, codes[nodes[given]])
    codes[nodes] = np.where((codes[nodes] < 0) & (score > 0), found, codes[nodes])
    numeric = codes.min() >= 0 and all(isinstance(name, Integral) for name in names)
    choices = np.array(names) if numeric else np.fromiter([*names, None], object)
    return NodeValues(built, choices[codes])


def _read(graph: Any, objective: str, reading: dict[str, Any]) -> Graph:
    check_choice("objective", objective, get_args(ObjectiveName))
    built = to_graph(graph, **reading)
    if built.n == 0:
        raise InputError("the graph has no nodes")
    return built


def _laplacian(graph: Adjacency, objective: ObjectiveName) -> Laplacian:
    degree = graph.degree[graph.degree > 0]
    if objective == "normalized" and (degree < degree.max(initial=0) / WIDEST_RANGE).any():
        raise InputError(
            f"the degrees run from {degree.min():.3g} to {degree.max():.3g}, and a normalized "
            f"filter holds a range of {WIDEST_RANGE:.0e}; drop the lightest edges"
        )
    return Laplacian.of(graph, objective)


def _known_labels(graph: Graph, known: Any) -> Labelling:
    if not isinstance(known, dict):
        return to_labelling(graph, known)
    boxed = {node: (label,) for node, label in known.items() if label is not None}
    codes, names = to_labelling(graph, boxed)
    return Labelling(codes, [label for (label,) in names])


def _moments(graph: Graph, objective: ObjectiveName, order: int, seed: int) -> Moments:
    return Moments.measure(_laplacian(graph.canonical()[0], objective), order, seed)


def _zero_eigenvalues(graph: Graph) -> int:
    return int(components(graph.adjacency).max()) + 1


def _following(gain: Callable[[Floats], Floats], interval: Interval) -> Filter:
    """The filter of the lowest order that follows the gain closely, or failing that, roughly."""
    # These points crowd towards 0, where a steep gain lives, and no fit passes through them.
    eigenvalues = interval[1] * np.sin(np.linspace(1e-5, np.pi / 2 - 1e-5, 2 * _MOST_ORDER)) ** 2
    wanted = gain(eigenvalues)
    fit = cache(lambda order: Filter.through(gain, interval, order))
    for tolerance, order in product((1e-5, 1e-2), _ORDERS):
        if np.abs(fit(order).gain(eigenvalues) - wanted).max() <= tolerance * np.abs(wanted).max():
            return fit(order)
    raise InputError(
        f"no polynomial up to order {_MOST_ORDER:,} follows this gain, as it jumps or is too "
        "steep. For a step pass cutoff, or choose an order to accept its error"
    )


def _checked_gain(gain: Callable[[float], float]) -> Callable[[Floats], Floats]:
    if not callable(gain):
        raise InputError(f"gain must be a function; for a low-pass filter, pass cutoff={gain!r}")

    def checked(eigenvalues: Floats) -> Floats:
        gains = np.array([gain(eigenvalue) for eigenvalue in eigenvalues])
        if gains.dtype.kind not in "biuf" or not np.isfinite(gains).all():
            raise InputError("the gain must be a finite real number at every eigenvalue")
        return gains.astype(np.float64)

    return checked


def _number(name: str, value: object) -> float:
    if not isinstance(value, Real) or np.isnan(float(value)):
        raise InputError(f"{name} must be a number, not {value!r}")
    return float(value)
