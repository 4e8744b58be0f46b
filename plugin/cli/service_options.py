"""The settings of the commands that use Kafka: flags, then the environment, then a TOML file."""

import os
import tomllib
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import click

from warmcut.cli.options import Decorator, bundle
from warmcut.core.base.errors import InputError, WarmcutError, with_flags
from warmcut.streaming.service.logs import Secrets
from warmcut.streaming.service.settings import BrokerSettings

Pairs = dict[str, list[str]]

_PREFIX = "WARMCUT_"
_TABLES = "warmcut.tables"


def pairs_option(*flags: str, help: str, metavar: str = "NAME=VALUE") -> Decorator:
    """A repeatable option, which adds to the settings file's table of the same name."""
    return click.option(*flags, multiple=True, metavar=metavar, help=help, callback=_merge_pairs)


def _merge_pairs(context: click.Context, option: click.Parameter, given: tuple[str, ...]) -> Pairs:
    flags: Pairs = {}
    for pair in given:
        name, equals, value = pair.partition("=")
        if not (name and equals):  # not repeated in the message: it may be a password
            raise click.BadParameter(f"expected {option.metavar}")
        flags.setdefault(name, []).append(value)
    prefix = _variable(option) + "_"
    in_environment = {
        name.removeprefix(prefix).lower(): [value]
        for name, value in os.environ.items()
        if name.startswith(prefix)
    }
    in_file = dict(_flattened(context.meta.get(_TABLES, {}).get(_key(option), {})))
    return in_file | in_environment | flags


def _flattened(table: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, list[str]]]:
    """TOML reads `a.b = 1` as a table in a table."""
    for name, value in table.items():
        if isinstance(value, dict):
            yield from _flattened(value, f"{prefix}{name}.")
        else:
            yield prefix + name, _texts(value)


def _texts(value: object) -> list[str]:
    """A value or list of the settings file, as the command line would spell it."""
    values = value if isinstance(value, list) else [value]
    return [str(item).lower() if isinstance(item, bool) else str(item) for item in values]


def last_of(pairs: Pairs) -> dict[str, str]:
    return {name: values[-1] for name, values in pairs.items() if values}


def _key(option: click.Parameter) -> str:
    """An option's name in the settings file."""
    return max(option.opts, key=len).lstrip("-")


def _variable(option: click.Parameter) -> str:
    return _PREFIX + _key(option).upper().replace("-", "_")


def _is_shared(command: click.Command, key: str) -> bool:
    """The file and the environment are the service's. Other commands take only some."""
    where = ("labels-topic", "group", "state", "backup") if command.name == "status" else ()
    return command.name == "serve" or key in ("config", "bootstrap", "edges-topic", "kafka", *where)


class ConfiguredCommand(click.Command):
    """A command whose options can be given in the environment too."""

    def get_params(self, ctx: click.Context) -> list[click.Parameter]:
        for option in self.params:
            if isinstance(option, click.Option) and _is_shared(self, _key(option)):
                option.envvar = _variable(option)
        return super().get_params(ctx)


def _read_config(context: click.Context, _: click.Parameter, path: str | None) -> None:
    if path is None:
        return
    try:
        with open(path, encoding="utf-8-sig") as file:
            given = {name.replace("_", "-"): v for name, v in tomllib.loads(file.read()).items()}
    except (tomllib.TOMLDecodeError, UnicodeError) as error:
        raise InputError(f"{path} is not TOML: {error}") from None
    options = {_key(option): option for option in context.command.params}
    given = {name: value for name, value in given.items() if _is_shared(context.command, name)}
    context.default_map, context.meta[_TABLES] = {}, {}
    for name, value in given.items():
        if name not in options:
            raise InputError(f"{path}: there is no setting {name!r}")
        option = options[name]
        if (option.callback is _merge_pairs) != isinstance(value, dict):
            raise InputError(f"{path}: {name} must {'not ' * isinstance(value, dict)}be a table")
        if isinstance(value, dict):
            context.meta[_TABLES][name] = value
        else:
            texts = _texts(value)
            context.default_map[str(option.name)] = texts if option.multiple else ",".join(texts)


@dataclass(frozen=True)
class KafkaOptions:
    bootstrap: str
    edges_topic: str
    client: Pairs

    def broker(self) -> BrokerSettings:
        from warmcut.streaming.service.kafka.clients import checked_options

        return BrokerSettings(self.bootstrap, checked_options(last_of(self.client)))


def _kafka_options(required: bool) -> Decorator:
    return bundle(
        "kafka",
        KafkaOptions,
        click.option(
            "--config",
            type=click.Path(exists=True, dir_okay=False),
            is_eager=True,
            expose_value=False,
            callback=_read_config,
            help="A TOML file of settings, named as the options are.",
        ),
        click.option(
            "--bootstrap", required=required, metavar="HOST:PORT", help="Brokers, with commas."
        ),
        click.option(
            "--edges-topic",
            default="edges",
            show_default=True,
            help="The topic of edges; for `serve`, also several with commas.",
        ),
        pairs_option(
            "--kafka", "client", help="A setting of kafka-python, such as for TLS or SASL."
        ),
    )


kafka_options, optional_kafka_options = _kafka_options(True), _kafka_options(False)


@contextmanager
def hiding(secrets: Secrets) -> Iterator[None]:
    """End an expected failure with one line that holds no secret."""
    from kafka.errors import KafkaError

    try:
        yield
    except (WarmcutError, KafkaError, OSError) as error:
        raise click.ClickException(secrets.hide(with_flags(error))) from None
