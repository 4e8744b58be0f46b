"""`warmcut produce`."""

import click

from warmcut.adapters.files.options import FileOptions
from warmcut.cli.options import file_argument, file_options, load_edges, quiet_option
from warmcut.cli.progress import say
from warmcut.cli.service_options import ConfiguredCommand, KafkaOptions, hiding, kafka_options
from warmcut.core.base.checks import check_positive
from warmcut.streaming.service.errors import ServiceError
from warmcut.streaming.service.logs import Secrets
from warmcut.streaming.service.settings import check_topic_name


@click.command("produce", cls=ConfiguredCommand)
@file_argument
@kafka_options
@click.option(
    "--partitions",
    type=click.IntRange(1),
    default=1,
    show_default=True,
    help="The partitions of the topic, if it has to be created.",
)
@click.option("--json", "as_json", is_flag=True, help="Send one JSON edge a message, not Arrow.")
@click.option("--rate", type=float, help="Edges a second at most.")
@file_options
@quiet_option
def command(
    file: str,
    kafka: KafkaOptions,
    partitions: int,
    as_json: bool,
    rate: float | None,
    reading: FileOptions,
) -> None:
    """Send the edges of FILE to a Kafka topic.

    A topic that does not exist is created, and keeps its records for ever.

    \b
    Example:
      warmcut produce edges.csv --bootstrap localhost:9092 --edges-topic edges
    """
    from kafka.errors import KafkaError

    from warmcut.streaming.service.kafka.broker import Broker
    from warmcut.streaming.service.kafka.producing import EdgeProducer, with_declared_types

    check_topic_name(kafka.edges_topic)
    if rate is not None:
        check_positive("rate", rate)
    settings = kafka.broker()
    edges = with_declared_types(load_edges(file, reading))
    with hiding(Secrets(settings.options)), Broker(settings) as broker:
        producer = EdgeProducer(broker, kafka.edges_topic, partitions)
        try:
            producer.send(edges, "json" if as_json else "arrow", rate)
        except (KafkaError, ServiceError, KeyboardInterrupt):
            say(f"The first {producer.sent:,} rows have arrived, and later ones may have too")
            raise
    say(f"Sent {len(edges):,} rows to the topic {kafka.edges_topic!r}")
