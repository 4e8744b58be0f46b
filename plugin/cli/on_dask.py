"""`warmcut cluster --scheduler`: Parquet files that only the workers read."""

import dataclasses
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import pyarrow as pa

from warmcut.adapters.files.options import FileOptions
from warmcut.adapters.files.write import write_table
from warmcut.adapters.options import GraphOptions
from warmcut.cli.progress import progress_bar, say
from warmcut.core.base.errors import ClusterError, InputError
from warmcut.core.base.extras import needs_extra
from warmcut.core.methods.options import MethodOptions

with needs_extra("dask"):
    import dask.dataframe as dd
    from distributed import Client

    from warmcut.adapters.dask.result import check_folder
    from warmcut.adapters.dask.run import cluster_on_dask


def cluster_files(
    files: str,
    scheduler: str,
    output: str | None,
    folder: str | None,
    method: MethodOptions,
    meaning: GraphOptions,
    reading: FileOptions,
) -> None:
    """The workers write the labels into `folder`; without one, this process writes `output`."""
    if folder:
        check_folder(folder)
    if reading.format == "parquet":
        reading = dataclasses.replace(reading, format=None)
    reading.refuse_text_options("Parquet on Dask")
    edges = _read_parquet(files)
    with _connected(scheduler):
        with progress_bar():
            result = cluster_on_dask(edges, reading, meaning, method)
        if folder:
            result.to_parquet(folder)
        else:
            write_table(result.to_arrow(), output)
    say(f"Found {result.describe()}")


def _read_parquet(files: str) -> Any:
    try:
        # Arrow's types keep 64-bit ids exact, where pandas' would make a float of some.
        edges = dd.read_parquet(files, index=False, dtype_backend="pyarrow")
    except (FileNotFoundError, pa.ArrowInvalid, ValueError) as error:
        cause = str(error).splitlines()[-1]
        raise InputError(f"cannot read Parquet files at {files}: {cause}") from error
    if not len(edges.columns):
        raise InputError(f"there are no Parquet files at {files}")
    return edges


@contextmanager
def _connected(scheduler: str) -> Iterator[None]:
    try:
        client = Client(scheduler)
    except (OSError, ValueError) as error:
        raise ClusterError(f"cannot reach a Dask scheduler at {scheduler}: {error}") from error
    with client:
        yield
