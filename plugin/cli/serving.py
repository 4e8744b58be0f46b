"""Puts the service together from the options of `warmcut serve`."""

import signal
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from dataclasses import fields, replace
from functools import partial
from pathlib import Path
from typing import Any

import click

from warmcut.adapters.options import ColumnNames, GraphOptions
from warmcut.cli.edge_topics import TopicOptions, by_topic
from warmcut.cli.options import load_edges
from warmcut.cli.progress import printable
from warmcut.cli.serve import ServeOptions
from warmcut.cli.service_options import KafkaOptions, hiding, last_of
from warmcut.cli.sinks import SinkOptions
from warmcut.core.base.errors import InputError, Option, with_flags
from warmcut.streaming.graph.settings import LiveSettings
from warmcut.streaming.live import LiveClustering
from warmcut.streaming.service import dry_run
from warmcut.streaming.service.checkpoints import Checkpoints, ServiceState
from warmcut.streaming.service.controls import Controls
from warmcut.streaming.service.export import load_export
from warmcut.streaming.service.follower import Follower, LabelSink
from warmcut.streaming.service.http.routes import serving_http
from warmcut.streaming.service.kafka.broker import Broker
from warmcut.streaming.service.logs import Secrets, log, log_to_stderr
from warmcut.streaming.service.records.registry import open_registry
from warmcut.streaming.service.records.scope import seen_by
from warmcut.streaming.service.run import Service, collect_rarely
from warmcut.streaming.service.settings import ServiceSettings, Topics

_INITIAL_COLUMNS = [field.name for field in fields(ColumnNames)]


def serve(
    kafka: KafkaOptions,
    options: ServeOptions,
    meaning: GraphOptions,
    databases: SinkOptions,
    **others: Any,
) -> None:
    if options.state is None and not options.dry_run:
        raise click.UsageError("Missing option '--state'.")
    topics = Topics(kafka.edges_topic, options.labels_topic)
    inputs = by_topic(topics.inputs, options.shared, meaning, options.by_topic)
    if any(own.initial for own in inputs.values()) and others["start_from"] is None:
        raise click.UsageError("--initial needs --start-from: where in the topic the file ends")
    settings = ServiceSettings(
        kafka.broker(),
        options.state or Path(),
        topics,
        by_topic={topic: own.input(is_alone=len(inputs) == 1) for topic, own in inputs.items()},
        registry={name.replace("_", "."): v for name, v in last_of(options.registry).items()},
        **others,
    )
    # The graph has the types of a topic that is alone; several bring their own with each batch.
    types = inputs[topics.inputs[0]].types
    source_type, target_type = types if types and len(inputs) == 1 else (None, None)
    meaning = replace(meaning, source_type=source_type, target_type=target_type, bipartite=False)
    own = LiveSettings(**vars(meaning), window=options.window, text_ids=True, method=options.method)
    nesting: dict[str, Any] = {
        "hierarchical": options.hierarchical,
        "max_cluster_size": options.max_cluster_size,
    }
    live = LiveClustering(
        **own.keywords() | nesting, initial=options.initial_labels, pinned=options.pinned
    )
    logins = {**settings.broker.options, **settings.registry, **databases.secrets()}
    secrets = Secrets(logins | {"backup": settings.backup})
    with hiding(secrets):
        open_registry(settings.registry, None)  # to refuse bad settings before any work
    if options.dry_run:
        with hiding(secrets):
            return _show_dry_run(settings, live, options.dry_run)
    log_to_stderr(secrets, options.log_level, options.log_format)
    with _ending_in_the_log(options.log_format == "json"), hiding(secrets):
        return _run(settings, live, options, inputs, databases.sinks(has_types=bool(types)))


@contextmanager
def _ending_in_the_log(is_wanted: bool) -> Iterator[None]:
    """A reader of JSON lines would drop the line that says why the service ended."""
    try:
        yield
    except Exception as error:
        if not is_wanted:
            raise
        log.error("%s", error, exc_info=not isinstance(error, click.ClickException))
        raise click.exceptions.Exit(1) from None


def _show_dry_run(settings: ServiceSettings, live: LiveClustering, count: int) -> None:
    with Broker(settings.broker) as broker:
        for line in dry_run.report(broker, settings, live, count):
            click.echo(printable(line))


def _run(
    settings: ServiceSettings,
    empty: LiveClustering,
    options: ServeOptions,
    inputs: Mapping[str, TopicOptions],
    sinks: list[LabelSink],
) -> None:
    controls = _controlled_by_signals()
    with ExitStack() as stack:
        followers = [stack.enter_context(Follower(sink)) for sink in sinks]
        checkpoints = stack.enter_context(Checkpoints(settings))
        state = checkpoints.load(empty)
        if options.pinned and state.live is not empty:
            state.live.pin(options.pinned)
        for topic, own in inputs.items():
            if own.initial and not checkpoints.exists():
                _load_initial(state, settings, topic, own.initial, last_of(own.initial_columns))
        service = Service(settings, state, checkpoints, followers)
        if options.http_port is not None:
            host = options.http_host
            port = stack.enter_context(serving_http(host, options.http_port, service.monitor))
            log.info("status page on http://%s:%d/", f"[{host}]" if ":" in host else host, port)
        collect_rarely()
        service.run(controls)


def _controlled_by_signals() -> Controls:
    controls = Controls()
    flags = {signal.SIGTERM: "stop", signal.SIGINT: "stop", signal.SIGUSR1: "refilter"}
    for number in flags:
        signal.signal(
            number, lambda caught, _: setattr(controls, flags[signal.Signals(caught)], True)
        )
    return controls


def _load_initial(
    state: ServiceState, settings: ServiceSettings, topic: str, file: str, columns: dict[str, str]
) -> None:
    if unknown := columns.keys() - set(_INITIAL_COLUMNS):
        raise InputError(
            f"--initial-column takes {', '.join(_INITIAL_COLUMNS)}, not {min(unknown)}"
        )
    live, position = seen_by(topic, state.live, settings), state.position.of(topic, settings.topics)
    try:
        own = ServiceState(live, position)
        load_export(own, settings.inputs[topic].layout, partial(load_edges, file), columns)
    except InputError as error:
        raise InputError(with_flags(error, _as_initial_column)) from None
    log.info("starting from %s nodes", f"{len(state.live):,}")


def _as_initial_column(option: Option) -> str:
    if option.name not in _INITIAL_COLUMNS:
        return f"{option.flag} (to `warmcut produce`: --initial has no such flag)"
    column = option.value if isinstance(option.value, str) else "COLUMN" * (option.value is ...)
    return f"--initial-column {option.name}={column}"
