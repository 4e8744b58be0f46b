"""The subcommands that each database has: stream, write, stats, estimate and sync."""

import json
import os
import signal
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from dataclasses import asdict
from inspect import signature
from typing import TYPE_CHECKING, Any

import click

from warmcut.cli.options import (
    Command,
    Decorator,
    check_apart,
    hierarchy_options,
    ignore_node_option,
    live_method_options,
    max_degree_option,
    method_options,
    output_option,
    quiet_option,
    repeats_option,
)
from warmcut.cli.progress import printable, progress_bar, say
from warmcut.core.base.checks import check_positive
from warmcut.core.base.errors import InputError, Option, WarmcutError, with_flags
from warmcut.streaming.service.controls import Controls

if TYPE_CHECKING:
    from warmcut.databases.attachment import Attachment
    from warmcut.databases.projection import Projection

Opener = Callable[..., AbstractContextManager["Projection"]]

selection_options = [
    click.option(
        "--relationship",
        multiple=True,
        metavar="TYPE",
        help="A relationship type. May be repeated.  [default: all]",
    ),
    click.option(
        "--label",
        multiple=True,
        metavar="LABEL",
        help="A node label. May be repeated.  [default: all]",
    ),
    click.option("--key", metavar="PROPERTY", help="What names a node.  [default: its ID]"),
    click.option("--query", metavar="CYPHER", help="Returns source, target and maybe weight."),
]
_edge_options = [
    click.option("--weight", metavar="PROPERTY", default="weight", help="The weight property."),
    click.option("--no-weight", is_flag=True, help="Give every relationship the weight 1."),
    repeats_option,
    ignore_node_option,
    max_degree_option,
]
_run_options: list[Decorator] = [
    hierarchy_options,
    click.option(
        "--attributes",
        multiple=True,
        metavar="PROPERTY",
        help="Also cluster by the nodes' number or list of numbers in this. May be repeated.",
    ),
]
_property_options = [
    click.option(
        "--property", default="cluster", show_default=True, help="The node property for the labels."
    ),
    click.option("--fresh", is_flag=True, help="Do not start from the labels that it holds."),
]
_sync_options = [
    click.option("--every", type=float, metavar="SECONDS", help="Go on, with a round this often."),
    click.option(
        "--state",
        type=click.Path(dir_okay=False),
        help="A file that carries the live clustering from one run to the next.",
    ),
]
_RUN_OPTIONS = "hierarchical", "max_cluster_size", "attributes", "fresh"


def add_modes(
    group: click.Group,
    opener: Opener,
    *place_options: Decorator,
    sync_options: Sequence[Decorator] = (),
) -> None:
    """`opener` takes `writing`, the values of these options, and what every `project` takes."""
    syncing = [*_sync_options, *sync_options, *_property_options]
    modes: list[tuple[Command, list[Decorator]]] = [
        (stream, [output_option, method_options, *_run_options]),
        (write, [*_property_options, method_options, *_run_options]),
        (stats, [method_options, *_run_options]),
        (estimate, []),
        (sync, [*syncing, live_method_options, *_run_options]),
    ]
    for mode, options in modes:
        command = _command(mode, opener)
        for option in reversed([*place_options, *_edge_options, *options, quiet_option]):
            command = option(command)
        group.command(mode.__name__, help=mode.__doc__)(command)


def stream(opened: Opener, output: str | None, options: dict[str, Any]) -> None:
    """Print each node's cluster, or write it to a file."""
    from warmcut.adapters.files.write import write_table

    with opened(writing=False) as projection:
        result = projection.stream(**options)
    write_table(result.to_arrow(), output)
    say(f"Found {result.describe()}")


def write(opened: Opener, property: str, options: dict[str, Any]) -> None:
    """Store each node's cluster in a property, starting from the labels that are there."""
    with opened(writing=True) as projection:
        report = projection.write(property, **options)
    _print(asdict(report))


def stats(opened: Opener, options: dict[str, Any]) -> None:
    """Print the figures of a run, and store nothing."""
    with opened(writing=False) as projection:
        report = projection.stats(**options)
    _print(asdict(report))


def estimate(opened: Opener) -> None:
    """Print the memory that a run would need."""
    with opened(writing=False) as projection:
        needs = projection.estimate()
    _print(asdict(needs) | {"fits": needs.fits})


def sync(
    opened: Opener, every: float | None, state: str | None, property: str, options: dict[str, Any]
) -> None:
    """Update the clusters warm, and store the labels that changed.

    With --every, each round prints a line. One that fails after the first is reported, and the
    next mends it. SIGTERM and Ctrl-C stop it between rounds.
    """
    from warmcut.adapters.files.write import check_folder

    if every is not None:
        check_positive("every", every)
    if state is not None:
        check_folder(state)
    attachment, saved = None, None

    def one_round() -> None:
        nonlocal attachment, saved
        # Opening it for each round outlasts restarts, and leaves Ladybug's file free in between.
        with opened(writing=True) as projection:
            attachment = attachment or _attachment(projection, property, options, state)
            attachment.projection = projection
            report = attachment.sync()
        if state is not None and report.epoch != saved:
            attachment.save(state)
            saved = report.epoch
        _print(asdict(report), indent=2 if every is None else None)

    if every is None:
        one_round()
    else:
        _repeat(one_round, every)


def _repeat(work: Callable[[], None], seconds: float) -> None:
    controls = Controls()

    def stop(number: int, _: object) -> None:
        controls.stop = True
        signal.signal(number, signal.SIG_DFL)  # a second signal does not wait

    for number in signal.SIGTERM, signal.SIGINT:
        signal.signal(number, stop)
    began = time.monotonic()
    work()
    while True:
        controls.sleep(began + seconds - time.monotonic())
        if controls.stop:
            return
        began = time.monotonic()
        try:
            work()
        except BrokenPipeError:
            raise
        except (WarmcutError, OSError) as error:
            click.echo(printable(f"Error: {with_flags(error)}; trying again"), err=True)


def _attachment(
    projection: "Projection", property: str, options: dict[str, Any], state: str | None
) -> "Attachment":
    from warmcut.databases.attachment import Attachment
    from warmcut.databases.options import RunOptions

    wanted = Attachment(projection, property, RunOptions.of(**options))
    if state is None or not os.path.exists(state):
        return wanted
    if wanted.options.fresh:
        raise InputError(Option("fresh"), f" starts a new state, but {state} exists")
    saved = projection.resume(state)
    given, held = (
        each.options.keywords() | {"property": each.property} for each in (wanted, saved)
    )
    for name, value in held.items():
        if value != given[name]:
            raise InputError(
                f"{state} was made with {name}={value!r}, not {given[name]!r}; "
                "repeat its options, or start a new state file"
            )
    return saved


def _command(mode: Command, opener: Opener) -> Command:
    """`mode` gets the values that it names, and the rest say what to open."""

    def command(no_weight: bool, weight: str, **values: Any) -> None:
        if "method" in values:
            run = {name: values.pop(name) for name in _RUN_OPTIONS if name in values}
            values["options"] = vars(values.pop("method")) | run
        own = {name: values.pop(name) for name in signature(mode).parameters if name != "opened"}

        @contextmanager
        def opened(writing: bool) -> Iterator["Projection"]:
            weights = None if no_weight else weight
            with progress_bar(), opener(writing, weight=weights, **values) as projection:
                yield projection

        check_apart(values.get("file"), own.get("output"), own.get("state"))
        mode(opened, **own)

    return command


def _print(figures: dict[str, Any], indent: int | None = 2) -> None:
    click.echo(json.dumps(figures, indent=indent))
