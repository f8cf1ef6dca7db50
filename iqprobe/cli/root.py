"""The list of commands. Only the command that runs is imported."""

import os
from collections.abc import Iterator, Mapping
from importlib import import_module
from typing import Annotated, Any

import typer
from typer.core import TyperGroup

from iqprobe import __version__
from iqprobe.store.masking import protect_environment

# Command: its panel in --help. Each is the `app` of the module of its name.
COMMANDS = {
    "doctor": "Find the cause",
    "loop": "Find the cause",
    "ping": "The checklist",
    "tool-probe": "The checklist",
    "diff": "The checklist",
    "parse-check": "The checklist",
    "rerun": "The checklist",
    "template": "Templates and tools",
    "tools": "Templates and tools",
    "proxy": "From traffic to a bug report",
    "shrink": "From traffic to a bug report",
    "report": "From traffic to a bug report",
    "show": "Recordings",
    "mock": "Recordings",
    "demo": "Learn",
    "explain": "Learn",
}


class _Commands(Mapping[str, Any]):
    def __getitem__(self, name: str) -> Any:
        panel = COMMANDS[name]
        command: Any = typer.main.get_command(import_module(f"iqprobe.cli.{name.replace('-', '_')}").app)
        command.name, command.rich_help_panel = name, panel
        return command

    def __iter__(self) -> Iterator[str]:
        return iter(COMMANDS)

    def __len__(self) -> int:
        return len(COMMANDS)


class _LazyGroup(TyperGroup):
    def __init__(self, **settings: Any) -> None:
        super().__init__(**settings)
        self.commands = _Commands()  # type: ignore[assignment]


app = typer.Typer(
    cls=_LazyGroup,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)


def _print_version(wanted: bool) -> None:
    if wanted:
        print(f"iqprobe {__version__}")
        raise typer.Exit


@app.callback()
def _root(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, is_eager=True, help="Show the version and exit.")
    ] = False,
) -> None:
    """Can I wire this endpoint into my agent? If not, which layer is at fault, and what do I change?

    Exit status: 0 nothing wrong, 1 a fault was found, 2 could not test.
    """
    protect_environment(os.environ)
