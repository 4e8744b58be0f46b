"""`warmcut replay`."""

from collections import Counter
from typing import TYPE_CHECKING

import click

from warmcut.adapters.files.options import FileOptions
from warmcut.adapters.options import GraphOptions
from warmcut.cli.options import (
    check_apart,
    checked_output,
    file_argument,
    file_options,
    graph_options,
    hierarchy_options,
    label_options,
    live_method_options,
    load_edges,
    output_option,
    plot_option,
    quiet_option,
    span,
)
from warmcut.cli.progress import progress_bar, say
from warmcut.core.methods.options import MethodOptions

if TYPE_CHECKING:
    from warmcut.streaming.labels.events import Event


@click.command()
@file_argument
@click.option("--every", metavar="SPAN", help="Re-cluster this often.  [default: 20 times]")
@click.option("--window", callback=span, metavar="SPAN", help="Keep only rows this recent.")
@output_option
@click.option("--events", type=click.Path(dir_okay=False), help="Write the events as JSON Lines.")
@click.option(
    "--communities",
    type=click.Path(dir_okay=False),
    callback=checked_output,
    help="Write a table of each community over time.",
)
@plot_option("the communities over time")
@live_method_options
@hierarchy_options
@label_options
@graph_options
@file_options
@quiet_option
def command(
    file: str,
    every: str | None,
    window: str | None,
    output: str | None,
    events: str | None,
    communities: str | None,
    plot: str | None,
    hierarchical: bool,
    max_cluster_size: int | None,
    method: MethodOptions,
    initial: str | None,
    pinned: str | None,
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
      warmcut replay posts.csv -o history.csv --communities communities.csv --plot flows.png
    """
    from warmcut.adapters.files.write import check_folder, write_table
    from warmcut.streaming.graph.settings import LiveSettings
    from warmcut.streaming.replay import replay_edges

    check_apart(file, output, events, communities, plot)
    check_apart(pinned or file, output, events, communities, plot)
    if events:
        check_folder(events)
    settings = LiveSettings(
        **vars(meaning),
        window=window,
        method=method,
        hierarchical=hierarchical,
        max_cluster_size=max_cluster_size,
    )
    with progress_bar():
        result = replay_edges(load_edges(file, reading, meaning), settings, every, initial, pinned)
    write_table(result.history, output)
    if events:
        _write_events(result.events, events)
    if communities:
        write_table(result.communities, communities)
    if plot:
        result.plot(plot)
    counts = Counter(event["type"] for event in result.events)
    kinds = "epoch", "birth", "death", "merge", "split"
    say(
        "Replayed "
        + ", ".join(f"{counts[kind]:,} {kind}{'s' * (counts[kind] != 1)}" for kind in kinds)
    )


def _write_events(events: "list[Event]", path: str) -> None:
    import msgspec

    from warmcut.adapters.files.atomic import atomic_write

    with atomic_write(path) as file:
        file.write(msgspec.json.Encoder().encode_lines(events))
