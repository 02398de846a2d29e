"""The `topovote` program. Each module in `commands` holds the command of its name."""

import importlib
import pkgutil

import click

import topovote
from topovote._cli import commands
from topovote._cli.quick_start import quick_start


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return [module.name for module in pkgutil.iter_modules(commands.__path__)]

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in self.list_commands(ctx):
            return None
        module = importlib.import_module(f"{commands.__name__}.{cmd_name}")
        command: click.Command = getattr(module, cmd_name)
        return command


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(topovote.__version__, prog_name="topovote")
def main() -> None:
    """Fuse ensembles of segmentation masks, and segment textures."""


def run() -> None:
    """The program as a process of its own."""
    quick_start()
    main(prog_name="topovote")
