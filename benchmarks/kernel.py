"""One filter step with 32 signals, beside SciPy's float32 product."""

import numpy as np
from common import arguments, header, planted_graph, row, timed

from warmcut.core.base.noise import noise
from warmcut.core.base.simd import aligned_zeros, compact_type
from warmcut.core.spectral.laplacian import Laplacian

graph, _ = planted_graph(arguments(__doc__).parse_args().data, 1_000_000, 200)
laplacian = Laplacian.normalized(graph.adjacency)
signals = noise(np.arange(graph.n, dtype=np.uint64), laplacian.scale, 32, seed=0)

matrix = graph.to_scipy().astype(np.float32)
matrix.indices, matrix.indptr = matrix.indices.astype("i4"), matrix.indptr.astype("i4")
peer, product = timed(lambda: matrix @ signals, repeats=5)
expected = signals - laplacian.inverse_mass[:, None] * product

header("One step", "Seconds", "Speed-up", "Largest error")
row("SciPy `A @ X`, float32", peer, "", "")
for name, dtype in [("float16 storage (the default)", compact_type()), ("float32", np.float32)]:
    x, out = aligned_zeros(graph.n, 32, dtype), aligned_zeros(graph.n, 32, dtype)
    stored = np.float16 if dtype == np.uint16 else np.float32
    x.view(stored)[:] = signals
    seconds, _ = timed(
        lambda x=x, out=out: laplacian.step(out, x, signals, (1.0, 0.0, 0.0, 0.0)), 15
    )
    error = np.abs(out.view(stored) - expected).max()
    row(f"warmcut, {name}", seconds, f"{peer / seconds:.1f}x", f"{error:.0e}")
