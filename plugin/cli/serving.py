"""Puts the service together from the options of `warmcut serve`."""

import signal
import time
from contextlib import ExitStack
from pathlib import Path

import click
import pyarrow.compute as pc

from warmcut.adapters.files.options import FileOptions
from warmcut.adapters.nodes import node_types
from warmcut.cli.options import GraphOptions, load_edges
from warmcut.cli.progress import printable, say
from warmcut.cli.serve import ServeOptions
from warmcut.cli.service_options import KafkaOptions, hiding, last_of
from warmcut.core.base.errors import InputError
from warmcut.streaming.live import LiveClustering
from warmcut.streaming.service import dry_run
from warmcut.streaming.service.checkpoints import Checkpoints
from warmcut.streaming.service.controls import Controls
from warmcut.streaming.service.follower import Follower, LabelSink
from warmcut.streaming.service.http.routes import serving_http
from warmcut.streaming.service.kafka.broker import Broker
from warmcut.streaming.service.kafka.producing import with_declared_types
from warmcut.streaming.service.logs import Secrets, log, log_to_stderr
from warmcut.streaming.service.records.edge import is_far_ahead
from warmcut.streaming.service.records.layout import Layout
from warmcut.streaming.service.run import Service, collect_rarely
from warmcut.streaming.service.settings import ServiceSettings, Topics


def serve(kafka: KafkaOptions, options: ServeOptions, meaning: GraphOptions) -> None:
    if options.state is None and not options.dry_run:
        raise click.UsageError("Missing option '--state'.")
    if options.initial and options.start_from is None:
        raise click.UsageError("--initial needs --start-from: where in the topic the file ends")
    settings, live = _settings(kafka, options), _empty_graph(options, meaning)
    secrets = Secrets({**settings.broker.options, "falkordb_url": options.falkordb_url})
    with hiding(secrets):
        if options.dry_run:
            _show_dry_run(settings, live, options.dry_run)
        else:
            log_to_stderr(secrets)
            _run(settings, live, options)


def _settings(kafka: KafkaOptions, options: ServeOptions) -> ServiceSettings:
    return ServiceSettings(
        broker=kafka.broker(),
        state=options.state or Path(),
        topics=Topics(kafka.edges_topic, options.labels_topic),
        layout=Layout(options.format, last_of(options.fields), options.where, options.time_unit),
        interval=options.interval,
        group=options.group,
        start_from=options.start_from,
        allow_gap=options.allow_gap,
        export_features=options.export_features,
    )


def _empty_graph(options: ServeOptions, meaning: GraphOptions) -> LiveClustering:
    types = node_types(meaning.source_type, meaning.target_type, meaning.bipartite)
    source_type, target_type = types or (None, None)
    return LiveClustering(
        options.k,
        options.seed,
        repeats=meaning.repeats,
        window=options.window,
        source_type=source_type,
        target_type=target_type,
        ignore_nodes=sorted(meaning.ignore_nodes),
        max_degree=meaning.max_degree,
        resolution=options.resolution,
        text_ids=True,
    )


def _show_dry_run(settings: ServiceSettings, live: LiveClustering, count: int) -> None:
    with Broker(settings.broker) as broker:
        records = dry_run.first_records(broker, settings, count)
    for line in dry_run.report(records, settings, live):
        click.echo(printable(line))


def _run(settings: ServiceSettings, empty: LiveClustering, options: ServeOptions) -> None:
    controls = _controlled_by_signals()
    with ExitStack() as stack:
        followers = [stack.enter_context(Follower(sink)) for sink in _label_sinks(options, empty)]
        checkpoints = stack.enter_context(Checkpoints(settings))
        state = checkpoints.load(empty)
        if options.initial and not checkpoints.exists():
            _load_initial(state.live, options.initial, last_of(options.initial_columns))
        service = Service(settings, state, checkpoints, followers)
        if options.http_port is not None:
            host = options.http_host
            port = stack.enter_context(serving_http(host, options.http_port, service.monitor))
            log.info("status page on http://%s:%d/", f"[{host}]" if ":" in host else host, port)
        collect_rarely()
        service.run(controls)


def _label_sinks(options: ServeOptions, live: LiveClustering) -> list[LabelSink]:
    if not (options.falkordb_url or options.falkordb_graph):
        return []
    if not (options.falkordb_url and options.falkordb_graph):
        raise click.UsageError("give both --falkordb-url and --falkordb-graph")
    if not (options.falkordb_label or live.settings.source_type):
        raise click.UsageError("nodes without types need --falkordb-label")
    from warmcut.falkordb.sink import FalkorDBSink

    sink = FalkorDBSink(
        options.falkordb_url,
        options.falkordb_graph,
        label=options.falkordb_label,
        key=options.falkordb_key,
        property=options.falkordb_property,
    )
    return [sink]


def _controlled_by_signals() -> Controls:
    controls = Controls()
    flags = {signal.SIGTERM: "stop", signal.SIGINT: "stop", signal.SIGUSR1: "refilter"}
    for number in flags:
        signal.signal(
            number, lambda caught, _: setattr(controls, flags[signal.Signals(caught)], True)
        )
    return controls


def _load_initial(live: LiveClustering, file: str, columns: dict[str, str]) -> None:
    source, target, time_column = (columns.pop(name, None) for name in ("source", "target", "time"))
    reading = FileOptions(source, target, columns.pop("weight", "weight") or None, time_column)
    if columns:
        raise InputError(
            f"--initial-column takes source, target, weight or time, not {min(columns)}"
        )
    edges = load_edges(file, reading)
    if live.settings.source_type is None:
        edges = with_declared_types(edges)
    is_timed = live.settings.window and "time" in edges.column_names
    if is_timed and is_far_ahead(pc.max(edges["time"]).as_py() or 0, time.time()):
        raise InputError(f"{file} has times in the future: give Unix seconds or ISO dates")
    live.apply(live.batch_from(edges))
    say(f"Starting from {len(live):,} nodes")
