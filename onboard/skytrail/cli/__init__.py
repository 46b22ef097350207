"""The `skytrail` command. Command modules import nothing heavy until they run."""

import sys
from importlib.metadata import entry_points, version
from pkgutil import resolve_name
from typing import Annotated, Any

import typer
from typer.core import TyperGroup

from skytrail.errors import SkytrailError

_BUILT_IN = {
    name: f"skytrail.cli.{name.replace('-', '_')}:app"
    for name in ("track", "track-all", "init", "build-engine", "bench", "check", "fly", "service", "replay")
}


class _LazyCommands(TyperGroup):
    """Loads a command, built in or offered through an entry point, only when it is called or listed."""

    @staticmethod
    def _locations() -> dict[str, str]:
        return _BUILT_IN | {entry.name: entry.value for entry in entry_points(group="skytrail.commands")}

    def list_commands(self, ctx: Any) -> list[str]:
        return list(self._locations())

    def get_command(self, ctx: Any, cmd_name: str) -> Any:
        location = self._locations().get(cmd_name)
        if location is None:
            return None
        command = typer.main.get_command(resolve_name(location))
        command.name = cmd_name
        return command


app = typer.Typer(
    cls=_LazyCommands, add_completion=False, no_args_is_help=True, pretty_exceptions_enable=False
)


def _show_version(wanted: bool) -> None:
    if wanted:
        print(version("skytrail"))
        raise typer.Exit


@app.callback()
def _root(
    _: Annotated[bool, typer.Option("--version", callback=_show_version, help="Print the version.")] = False,
) -> None:
    """A drone follow-cam for athletes too fast for consumer drones."""


def main() -> None:
    try:
        app()
    except (SkytrailError, OSError) as error:
        sys.exit(f"skytrail: {error}")
