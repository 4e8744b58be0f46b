"""`warmcut status`."""

from contextlib import ExitStack
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from warmcut.cli.progress import printable
from warmcut.cli.service_options import (
    ConfiguredCommand,
    KafkaOptions,
    hiding,
    optional_kafka_options,
)
from warmcut.streaming.service.logs import Secrets
from warmcut.streaming.service.settings import Topics, check_backup_uri

if TYPE_CHECKING:
    from warmcut.streaming.service.kafka.soundness import Finding

_FILE = click.Path(dir_okay=False, path_type=Path)


@click.command("status", cls=ConfiguredCommand)
@click.option(
    "--state", type=click.Path(file_okay=False, path_type=Path), help="The service's state folder."
)
@optional_kafka_options
@click.option("--labels-topic", help="[default: the state's, or labels]")
@click.option("--group", help="The service's consumer group.  [default: warmcut-LABELS]")
@click.option("--backup", metavar="URI", help="Fetch and check the newest backup there.")
@click.option("--export-graph", type=_FILE, help="Write the edges of the state, or of the backup.")
@click.option("--export-labels", type=_FILE, help="Write the published labels, or else the saved.")
@click.option("--json", "as_json", is_flag=True, help="Print JSON.")
def command(
    state: Path | None,
    kafka: KafkaOptions,
    labels_topic: str | None,
    group: str | None,
    backup: str | None,
    export_graph: Path | None,
    export_labels: Path | None,
    as_json: bool,
) -> None:
    """Say what a service holds, and whether its cluster is set up soundly.

    It takes the service's own --config file and environment, changes nothing, and may run beside
    the service. The exit status is 1 if there is a problem.

    \b
    Examples:
      warmcut status --state ./state --export-graph edges.parquet
      warmcut status --config warmcut.toml
    """
    import msgspec

    from warmcut.adapters.files.write import check_output, write_table
    from warmcut.streaming.service.kafka.broker import Broker
    from warmcut.streaming.service.status import Status

    if not (state or kafka.bootstrap or backup):
        raise click.UsageError("give --state, --bootstrap or --backup")
    check_backup_uri(backup)
    for path in filter(None, (export_graph, export_labels)):
        check_output(path)
    settings = kafka.broker() if kafka.bootstrap else None
    secrets = Secrets({**(settings.options if settings else {}), "backup": backup})
    with hiding(secrets), ExitStack() as stack:
        status = Status(Topics(kafka.edges_topic, labels_topic or Topics.labels))
        if state:
            status.read_state(state, is_all=not (settings or backup), names_labels=not labels_topic)
        if backup:
            status.read_backup(backup)
        if settings:
            status.read_cluster(stack.enter_context(Broker(settings)), group)
        if as_json:
            report = status.facts | {"findings": [found._asdict() for found in status.findings]}
            click.echo(msgspec.json.format(msgspec.json.encode(report)).decode())
        else:
            click.echo(printable(_text(status.facts, status.findings)))
        if export_graph:
            write_table(status.graph().to_arrow(), export_graph)
        if export_labels:
            status.labels().write(export_labels)
    if any(found.level == "problem" for found in status.findings):
        raise click.exceptions.Exit(1)


def _text(facts: dict[str, dict[str, Any]], findings: list["Finding"]) -> str:
    parts = [
        "\n".join([title.capitalize(), *(_fact(*fact) for fact in found.items())])
        for title, found in facts.items()
    ]
    checks = [f"  {level:<8} {subject:<12} {text}" for subject, level, text in findings]
    return "\n\n".join(parts + ["\n".join(["Checks", *checks])] * bool(checks))


def _fact(name: str, value: object) -> str:
    if isinstance(value, dict):
        value = ", ".join(f"{key}: {item}" for key, item in value.items())
    shown = f"{value:,.15g}" if isinstance(value, int | float) else value or "unknown"
    return f"  {name.replace('_', ' '):<14} {shown}"
