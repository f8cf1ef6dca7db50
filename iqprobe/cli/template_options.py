"""How a command takes a chat template's SOURCE."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Option

from iqprobe.checks.case import Rules
from iqprobe.cli.options import RUNS, RunsFolder
from iqprobe.report.terminal.screen import Screen

if TYPE_CHECKING:
    from iqprobe.templates.source import ChatTemplate

SOURCE_HELP = "A .jinja, tokenizer_config.json or GGUF file, a model folder, a Hugging Face id, or a server's URL."
TemplateOption = Annotated[
    str | None, Option("--template", metavar="SOURCE", help=f"The model's chat template. {SOURCE_HELP}")
]


def _option(*names: str, metavar: str, help: str) -> object:
    return Option(*names, metavar=metavar, help=help, rich_help_panel="Source", show_default=False)


@dataclass
class SourceOptions:
    template_name: Annotated[
        str | None, _option("--template-name", metavar="NAME", help="One of several named templates.")
    ] = None
    model: Annotated[str | None, _option("--model", metavar="NAME", help="For a server with several.")] = None
    header: Annotated[list[str] | None, _option("--header", "-H", metavar="'K: V'", help="Sent to a URL.")] = None
    timeout: Annotated[float | None, _option("--timeout", metavar="SECONDS", help="Bound each fetch.")] = None
    runs: RunsFolder = RUNS

    def load(self, source: str) -> "ChatTemplate":
        from iqprobe.templates.sources.fetch_options import FetchOptions
        from iqprobe.templates.sources.load import load_template

        remote = FetchOptions(self.runs, self.model, self.header or (), self.timeout, Screen(stderr=True).line)
        return load_template(source, remote, self.template_name)


def with_dialect_of(source: str | None, rules: Rules, runs: Path) -> Rules:
    """The rules, with the call syntax of a --template tried first."""
    if source is None:
        return rules
    from iqprobe.templates.learn import dialect_of

    if learned := dialect_of(SourceOptions(runs=runs).load(source)):
        return replace(rules, dialects=(learned.row, *rules.dialects))
    Screen(stderr=True).line("No call syntax could be learned from the template, so only the known ones are tried.")
    return rules
