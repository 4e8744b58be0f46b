"""Kernels check no bounds, so a sample of the tests runs again with numba's checks on."""

import os
import subprocess
import sys
from pathlib import Path

SAMPLE = [
    "core/test_refinement.py",
    "core/test_cluster.py::test_any_graph_gets_exactly_k_clusters",
    "core/test_cluster.py::test_planted_clusters_are_found",
    "core/test_filters.py::test_rows_may_lie_anywhere_in_the_edge_arrays",
    "streaming/test_live_model.py",
]


def test_no_kernel_reads_or_writes_out_of_bounds(tmp_path):
    # The cache does not tell checked kernels from unchecked ones, so these get their own.
    variables = {"NUMBA_BOUNDSCHECK": "1", "NUMBA_CACHE_DIR": str(tmp_path)}
    run = subprocess.run(
        [sys.executable, "-m", "pytest", "-q", "-x", "-p", "no:cacheprovider", *SAMPLE],
        cwd=Path(__file__).parent,
        env=os.environ | variables,
        capture_output=True,
        text=True,
    )
    assert run.returncode == 0, run.stdout + run.stderr
