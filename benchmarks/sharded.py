"""Runs on Dask, with one-thread worker processes on loopback, beside the local run."""

import logging
import os
import tempfile
from contextlib import contextmanager
from pathlib import Path

import dask
import dask.dataframe as dd
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from common import arguments, header, row, timed
from distributed import Client
from sklearn.metrics import adjusted_rand_score

import warmcut

REAL = {"cora": 7, "pubmed": 3, "facebook-wall": None, "com-dblp": None}
CLUSTERS = 200


def workers(count, memory_limit=0):
    return Client(
        n_workers=count,
        threads_per_worker=1,
        memory_limit=memory_limit,
        host="127.0.0.1",
        dashboard_address=None,
        silence_logs=logging.ERROR,
    )


@contextmanager
def planted_files(data, nodes, parts, **shape):
    """A folder of Parquet files, and each node's cluster."""
    source, target, truth = data.planted(nodes, CLUSTERS, **shape)
    with tempfile.TemporaryDirectory() as folder:
        for at, ends in enumerate(np.array_split(np.stack([source, target]), parts, axis=1)):
            table = pa.table(list(ends), names=["source", "target"])
            pq.write_table(table, f"{folder}/{at:03}.parquet", use_dictionary=False)
        del source, target, ends, table
        yield folder, truth


def ari(truth, result):
    return adjusted_rand_score(truth[result.nodes], result.labels)


def speed(data, _):
    header("planted(1,000,000, 200)", "Local, s", "2 workers, s", "Ratio", "Local ARI", "ARI")
    with planted_files(data, 1_000_000, 2) as (folder, truth), workers(2):
        inputs = {
            "in memory": (pq.read_table(folder), dd.read_parquet(folder).persist()),
            "from Parquet": (None, dd.read_parquet(folder)),
        }
        for name, (table, frame) in inputs.items():
            here, local = timed(lambda t=table: warmcut.cluster(t or pq.read_table(folder), 200), 3)
            there, result = timed(lambda frame=frame: warmcut.cluster(frame, CLUSTERS), 3)
            row(name, here, there, there / here, ari(truth, local), ari(truth, result))


def quality(data, _):
    header("Graph", "k", "Client's edges", "Local Q", "Q", "Local ARI", "ARI", "2 workers, s")
    with workers(2):
        for name, k in REAL.items():
            edges, truth = data.edges(name).to_pandas(), data.truth(name)
            local = warmcut.cluster(edges, k)
            # The second limit makes the workers shrink the graph as they must a huge one.
            for limit in 1 << 21, len(edges) // 8:
                frame = dd.from_pandas(edges, npartitions=2).persist()
                with dask.config.set({"warmcut.client-edges": limit}):
                    seconds, result = timed(lambda frame=frame, k=k: warmcut.cluster(frame, k))
                scores = [
                    adjusted_rand_score([*map(truth.get, each.nodes)], each.labels) if truth else ""
                    for each in (local, result)
                ]
                row(name, k, f"{limit:,}", local.modularity, result.modularity, *scores, seconds)


def peak_megabytes():
    status = Path("/proc/self/status").read_text()
    return int(status.split("VmHWM:")[1].split()[0]) * 1024 // 10**6


def spilled_megabytes(dask_worker):
    return int(dask_worker.data.cumulative_metrics["disk-write", "bytes"]) // 10**6


def memory(data, options):
    print(f"\nplanted({options.nodes:,}, 200), with a limit of {options.limit} for each worker")
    header("Workers", "Peak per worker, MB", "Spilled per worker, MB", "Restarts", "Seconds", "ARI")
    with planted_files(data, options.nodes, 16) as (folder, truth):
        for count in options.workers:
            with workers(count, options.limit) as client:
                began = set(client.run(os.getpid).values())
                seconds, result = timed(lambda: warmcut.cluster(dd.read_parquet(folder), CLUSTERS))
                peak = max(client.run(peak_megabytes).values())
                spilled = max(client.run(spilled_megabytes).values()) if options.limit != "0" else 0
                lost = len(began - set(client.run(os.getpid).values()))
                row(count, peak, spilled, lost, seconds, ari(truth, result))


def sent_bytes(dask_worker):
    return dask_worker.transfer_outgoing_bytes_total


def traffic(data, _):
    header("Workers", "Stage", "Steps", "Bytes a step, for each node and worker", "MB in all")
    # So faint that the filter runs.
    with planted_files(data, 200_000, 4, mixing=0.85) as (folder, truth):
        for count in 2, 4:
            with workers(count) as client:
                marks = []

                def mark(stage, _=None, client=client, marks=marks):
                    marks.append((stage, sum(client.run(sent_bytes).values())))

                warmcut.cluster(dd.read_parquet(folder), CLUSTERS, progress=mark)
                mark("end")
            stages, totals = zip(*marks, strict=True)
            for stage in dict.fromkeys(stages[:-1]):
                moved = np.diff(totals)[np.array(stages[:-1]) == stage]
                stepped = stage in ("estimating the spectrum", "filtering")
                each = float(np.median(moved)) / len(truth) / count if stepped else ""
                row(count, stage, len(moved) if stepped else "", each, int(moved.sum()) // 10**6)


if __name__ == "__main__":
    parts = {part.__name__: part for part in (speed, quality, memory, traffic)}
    parser = arguments(__doc__)
    parser.add_argument("parts", nargs="*", default=list(parts), help=", ".join(parts))
    parser.add_argument("--nodes", type=int, default=1_500_000, help="for memory")
    parser.add_argument("--limit", default="1GB", help="for memory; 0 is no limit")
    parser.add_argument("--workers", type=int, nargs="+", default=[1, 2, 4], help="for memory")
    options = parser.parse_args()
    for name in options.parts:
        parts[name](options.data, options)
