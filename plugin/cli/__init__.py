"""The `warmcut` command. Each subcommand is the `command` of the module that has its name."""

from importlib import import_module

import click

from warmcut import __version__
from warmcut.core.base.errors import WarmcutError, with_flags

_COMMANDS = [
    "cluster",
    "hierarchy",
    "certify",
    "replay",
    "serve",
    "status",
    "produce",
    "demo",
    "neo4j",
    "falkordb",
    "ladybug",
]


class _Commands(click.Group):
    """Loads only the subcommand that is run, and prints expected failures as one line."""

    def list_commands(self, ctx: click.Context) -> list[str]:
        return _COMMANDS

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in _COMMANDS:
            return None
        command: click.Command = import_module(f"warmcut.cli.{cmd_name}").command
        return command

    def invoke(self, ctx: click.Context) -> object:
        try:
            return super().invoke(ctx)
        except BrokenPipeError:
            raise  # click leaves quietly, as `warmcut ... | head` expects
        except (WarmcutError, OSError) as error:
            raise click.ClickException(with_flags(error)) from error


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(__version__)
def main() -> None:
    """Cluster a graph, and keep it clustered while it changes.

    \b
    Examples:
      warmcut cluster edges.csv -k 8 -o labels.csv
      warmcut serve --bootstrap localhost:9092 --state ./state
      warmcut demo
    """
