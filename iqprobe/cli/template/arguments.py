"""Arguments and options that several `template` subcommands take."""

from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from iqprobe.cli.template_options import SOURCE_HELP
from iqprobe.core.errors import BadInput
from iqprobe.core.jsontext import parse_json

Source = Annotated[str, Argument(metavar="SOURCE", help=SOURCE_HELP)]
PayloadFile = Annotated[Path, Argument(metavar="PAYLOAD", help="A request in any protocol, a failure file, or a run.")]

_PYTHON_WORDS = {"True": "true", "False": "false", "None": "null"}


@dataclass
class VariableOptions:
    var: Annotated[
        list[str] | None,
        Option("--var", metavar="NAME=VALUE", help="Set a switch or a token, such as enable_thinking=false."),
    ] = None

    def variables(self) -> dict[str, Any]:
        return dict(map(_variable, self.var or ()))


def _variable(setting: str) -> tuple[str, Any]:
    name, equals, text = setting.partition("=")
    if not equals or not name.isidentifier():
        raise BadInput(f"--var {setting!r} is not NAME=VALUE", "Write it like --var enable_thinking=false.")
    try:
        return name, parse_json(_PYTHON_WORDS.get(text, text))
    except ValueError:
        return name, text
