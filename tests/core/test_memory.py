import pytest
import scipy.sparse as sp

from warmcut import TooLargeError, to_graph
from warmcut.core.base.memory import available_bytes

MACHINE = {"proc/meminfo": "MemTotal: 9000 kB\nMemAvailable: 8000 kB\n"}
CGROUP_V2 = {
    "proc/self/cgroup": "0::/pod/job\n",
    "sys/fs/cgroup/pod/job/memory.max": "max\n",
    "sys/fs/cgroup/pod/memory.max": "5000\n",
    "sys/fs/cgroup/pod/memory.current": "3000\n",
    "sys/fs/cgroup/pod/memory.stat": "anon 2000\ninactive_file 1000\n",
}
CGROUP_V1 = {
    "proc/self/cgroup": "5:cpu,cpuacct:/other\n4:memory:/docker/abc\n",
    "sys/fs/cgroup/memory/memory.limit_in_bytes": "4000\n",
    "sys/fs/cgroup/memory/memory.usage_in_bytes": "3000\n",
    "sys/fs/cgroup/memory/memory.stat": "total_inactive_file 500\n",
}


@pytest.mark.parametrize(
    ("files", "expected"), [({}, 8000 * 1024), (CGROUP_V2, 3000), (CGROUP_V1, 1500)]
)
def test_the_tightest_limit_counts(tmp_path, files, expected):
    for name, text in (MACHINE | files).items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    assert available_bytes(tmp_path) == expected


def test_a_graph_that_cannot_fit_is_refused_with_the_estimate():
    with pytest.raises(
        TooLargeError, match=r"1,000,000,000,000 nodes .* about [\d,.]+ GB is needed"
    ):
        to_graph(sp.coo_array((10**12, 10**12)))
