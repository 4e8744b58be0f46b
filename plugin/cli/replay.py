"""`warmcut replay`."""

import os
import re
from collections import Counter
from typing import TYPE_CHECKING

import click

from warmcut.adapters.files.options import FileOptions
from warmcut.cli.options import (
    GraphOptions,
    file_argument,
    file_options,
    graph_options,
    k_option,
    load_edges,
    output_option,
    quiet_option,
    seed_option,
)
from warmcut.cli.progress import progress_bar, say
from warmcut.core.base.errors import InputError

if TYPE_CHECKING:
    from warmcut.streaming.labels.overlap import Event

_SECONDS = {"": 1, "s": 1, "m": 60, "h": 3600, "d": 86400, "w": 7 * 86400}


def span(_context: click.Context, _option: click.Parameter, value: str | None) -> float | None:
    if value is None:
        return None
    if not (match := re.fullmatch(r"(\d+\.?\d*(?:e[+-]?\d+)?|\.\d+) ?([smhdw]?)", value)):
        raise click.BadParameter("expected a number, or one with s, m, h, d or w, such as 7d")
    return float(match[1]) * _SECONDS[match[2]]


@click.command()
@file_argument
@click.option(
    "--every", callback=span, metavar="SPAN", help="Re-cluster this often.  [default: 20 times]"
)
@click.option("--window", callback=span, metavar="SPAN", help="Keep only rows this recent.")
@output_option
@click.option("--events", type=click.Path(dir_okay=False), help="Write the events as JSON Lines.")
@k_option
@click.option("--resolution", default=1.0, help="Above 1 gives more and smaller clusters.")
@seed_option
@graph_options
@file_options
@quiet_option
def command(
    file: str,
    every: float | None,
    window: float | None,
    output: str | None,
    events: str | None,
    k: int | None,
    resolution: float,
    seed: int,
    meaning: GraphOptions,
    reading: FileOptions,
) -> None:
    """Replay the timed edges in FILE, and write each node's cluster over time.

    A SPAN is a number in the unit of the time column. Where that holds dates or Unix seconds, it
    may end in s, m, h, d or w. Clusters keep their ids from one re-clustering to the next.

    \b
    Examples:
      warmcut replay messages.csv --every 7d -o history.parquet
      warmcut replay contacts.csv --time t --every 1h --window 1d --events events.jsonl
    """
    from warmcut.adapters.files.read import file_types
    from warmcut.adapters.files.write import write_table
    from warmcut.adapters.nodes import node_types
    from warmcut.streaming.replay import replay

    _check_paths(file, output, events)
    with progress_bar():
        edges = load_edges(file, reading)
        if "time" not in edges.column_names:
            raise InputError(f"{file} has no time column: name it with --time")
        types = node_types(meaning.source_type, meaning.target_type, meaning.bipartite)
        source_type, target_type = types or file_types(edges) or (None, None)
        result = replay(
            edges,
            every=every,
            window=window,
            k=k,
            seed=seed,
            resolution=resolution,
            repeats=meaning.repeats,
            source_type=source_type,
            target_type=target_type,
            ignore_nodes=meaning.ignore_nodes,
            max_degree=meaning.max_degree,
        )
    write_table(result.history, output)
    if events:
        _write_events(result.events, events)
    counts = Counter(event["type"] for event in result.events)
    kinds = "epoch", "birth", "death", "merge", "split"
    say(
        "Replayed "
        + ", ".join(f"{counts[kind]:,} {kind}{'s' * (counts[kind] != 1)}" for kind in kinds)
    )


def _check_paths(file: str, output: str | None, events: str | None) -> None:
    from warmcut.adapters.files.write import check_folder

    paths = [os.path.realpath(path) for path in (file, output, events) if path and path != "-"]
    if len(set(paths)) < len(paths):
        raise InputError("the edges, the history and the events each need a file of their own")
    if events:
        check_folder(events)


def _write_events(events: "list[Event]", path: str) -> None:
    import msgspec

    from warmcut.adapters.files.atomic import atomic_write

    with atomic_write(path) as file:
        file.write(msgspec.json.Encoder().encode_lines(events))
