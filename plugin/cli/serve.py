"""`warmcut serve`."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import click

from warmcut.adapters.options import GraphOptions
from warmcut.adapters.times import UNITS
from warmcut.cli.edge_topics import TopicOptions
from warmcut.cli.options import bundle, graph_options, hierarchy_options, live_method_options, span
from warmcut.cli.service_options import (
    ConfiguredCommand,
    KafkaOptions,
    Pairs,
    kafka_options,
    pairs_option,
)
from warmcut.cli.sinks import sink_options
from warmcut.core.methods.options import MethodOptions
from warmcut.streaming.service.kafka.start import parse_start
from warmcut.streaming.service.logs import FORMATTERS, LEVELS
from warmcut.streaming.service.records.layout import FORMATS, OPTIONAL

_FILE = click.Path(dir_okay=False, path_type=Path)


@dataclass(frozen=True)
class ServeOptions:
    """The options that are not, as they stand, fields of `ServiceSettings`."""

    labels_topic: str
    state: Path | None
    method: MethodOptions
    hierarchical: bool
    max_cluster_size: int | None
    window: str | None
    shared: TopicOptions
    by_topic: Pairs
    registry: Pairs = field(repr=False)
    initial_labels: str | None
    pinned: str | None
    dry_run: int | None
    http_port: int | None
    http_host: str
    log_level: str
    log_format: str


_topic_options = bundle(
    "shared",
    TopicOptions,
    click.option(
        "--format",
        type=click.Choice(FORMATS),
        default="plain",
        show_default=True,
        help="The kind of messages.",
    ),
    pairs_option(
        "--field",
        "fields",
        metavar="NAME=PATH",
        help="Where source, target, weight, time, id or op stands in a message.",
    ),
    click.option(
        "--optional-field",
        "optional_fields",
        type=click.Choice(OPTIONAL),
        multiple=True,
        help="A --field that perhaps no record has yet.",
    ),
    pairs_option("--where", metavar="PATH=VALUE", help="Read only the events that match."),
    click.option(
        "--time-unit",
        type=click.Choice(list(UNITS)),
        default="s",
        show_default=True,
        help="The unit of times that are numbers.",
    ),
    click.option(
        "--initial",
        type=click.Path(),
        metavar="FILE",
        help="A bulk export that a new state begins with. Needs --start-from.",
    ),
    pairs_option(
        "--initial-column",
        "initial_columns",
        metavar="NAME=COLUMN",
        help="The source, target, weight, time or id column of that file.",
    ),
    click.option(
        "--initial-labels",
        type=click.Path(exists=True),
        metavar="FILE",
        help="Start the first epoch from these labels, and keep their ids.",
    ),
    click.option(
        "--pinned",
        type=click.Path(exists=True),
        metavar="FILE",
        help="Keep the nodes in this file in their clusters. -1 sets one free.",
    ),
)

_serve_options = bundle(
    "options",
    ServeOptions,
    click.option("--labels-topic", default="labels", show_default=True, help="Where labels go."),
    click.option(
        "--state",
        type=click.Path(file_okay=False, path_type=Path),
        help="The folder for checkpoints.  [required]",
    ),
    click.option("--backup", metavar="URI", help="Copy checkpoints to file://, s3:// or gs://."),
    click.option(
        "--backup-interval",
        default=300.0,
        show_default=True,
        metavar="SECONDS",
        help="The least time between backups.",
    ),
    click.option(
        "--interval",
        default=10.0,
        show_default=True,
        metavar="SECONDS",
        help="The time between re-clusterings.",
    ),
    click.option("--group", help="The consumer group for lag tools.  [default: warmcut-LABELS]"),
    live_method_options,
    hierarchy_options,
    click.option(
        "--window", callback=span, metavar="SPAN", help="Keep only recent edges: 90, 15m, 12h, 7d."
    ),
    _topic_options,
    pairs_option(
        "--topic",
        "by_topic",
        metavar="TOPIC.NAME=VALUE",
        help="A node type, or an option from --format on, for one edges topic.",
    ),
    pairs_option("--registry", help="A schema registry's url, or another setting of its client."),
    click.option(
        "--start-from",
        type=parse_start,
        metavar="WHERE",
        help="Where a new state begins: earliest, latest, an ISO time, or offsets as 0:120,1:95.",
    ),
    click.option(
        "--standby", is_flag=True, help="Be one of several replicas, of which one publishes."
    ),
    click.option("--allow-gap", is_flag=True, help="Go on although records may have been removed."),
    click.option(
        "--replace-labels",
        is_flag=True,
        help="Publish a rebuilt graph although it is far from the published one.",
    ),
    click.option(
        "--dry-run",
        type=click.IntRange(1),
        metavar="N",
        help="Show how N records would be read, and write nothing.",
    ),
    click.option(
        "--http-port",
        type=click.IntRange(0, 65535),
        metavar="PORT",
        help="Serve metrics, health, look-ups and a status page.",
    ),
    click.option("--http-host", default="127.0.0.1", show_default=True, help="Its address."),
    click.option("--log-level", type=click.Choice(LEVELS), default="info", show_default=True),
    click.option("--log-format", type=click.Choice(FORMATTERS), default="text", show_default=True),
    click.option("--export-features", type=_FILE, help="A Parquet file, renewed at checkpoints."),
)


@click.command("serve", cls=ConfiguredCommand)
@kafka_options
@_serve_options
@sink_options
@graph_options
def command(
    kafka: KafkaOptions, options: ServeOptions, meaning: GraphOptions, **others: Any
) -> None:
    """Read edges from Kafka, and publish the labels that change.

    Every option can also be set in the environment (WARMCUT_EDGES_TOPIC) or in the --config
    file. SIGTERM checkpoints and stops; SIGUSR1 forces a full re-filtering and an epoch.

    \b
    Examples:
      warmcut serve --bootstrap localhost:9092 --state ./state -k 20
      warmcut serve --bootstrap localhost:9092 --edges-topic shop.public.follows \\
          --format debezium --field source=follower --field target=followed --dry-run 100
    """
    from warmcut.cli.serving import serve

    serve(kafka, options, meaning, **others)
