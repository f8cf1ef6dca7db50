"""The parsers of an installed server. They run in a child process, in the server's own Python."""

import os
import shutil
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple, Self

from iqprobe.core.errors import BadInput
from iqprobe.core.jsontext import clip
from iqprobe.dialects.rows import Dialect
from iqprobe.process.child import ChildError, ChildNotStarted, ChildProcess
from iqprobe.prompts.markers import MARKER
from iqprobe.servers import parser_runners
from iqprobe.servers.package import Package
from iqprobe.servers.server import Parsers
from iqprobe.templates.flags.replies import TOOLS, SampleReply

_WORKER = str(Path(__file__).with_name("worker.py"))
_LOAD_SECONDS, _READ_SECONDS = 300, 60
# What Python, its libraries and the server's plugins need. No key is passed on.
_INHERITED = (
    *("PATH", "HOME", "TMPDIR", "SYSTEMROOT", "LD_LIBRARY_PATH", "DYLD_LIBRARY_PATH"),
    *("PYTHONHOME", "PYTHONUSERBASE", "PYTHONNOUSERSITE", "VIRTUAL_ENV", "CONDA_PREFIX"),
)
_OFFLINE = {"HF_HUB_OFFLINE": "1", "HF_HUB_DISABLE_TELEMETRY": "1", "DO_NOT_TRACK": "1", "CUDA_VISIBLE_DEVICES": ""}


class CannotRunParsers(Exception):
    """The server's package did not load, or its process ended. The message says why."""


class Reading(NamedTuple):
    """What a client would get."""

    reasoning: str = ""
    content: str = ""
    calls: Sequence[tuple[str, str]] = ()  # each one's name, and its arguments as JSON text
    error: str = ""  # what a parser raised


def default_python(package: Package) -> str:
    """The Python beside the server's command, or else this one."""
    if command := shutil.which(package.name):
        return shutil.which("python", path=Path(command).resolve().parent) or sys.executable
    return sys.executable


class InstalledParsers:
    def __init__(self, package: Package, python: str, model_folder: Path | None) -> None:
        self.tool_parsers: list[str] = []
        self.reasoning_parsers: list[str] = []
        self.tokenizer_error = ""
        runner = Path(parser_runners.__file__).with_name(f"{package.parser_runner}.py")
        environment = {name: os.environ[name] for name in _INHERITED if name in os.environ}
        environment |= {"PYTHONPATH": _python_path(model_folder), **_OFFLINE, **package.env}
        try:
            self._child = ChildProcess(_WORKER, [package.name, str(runner)], python=[python], environment=environment)
            self._child.wait_until_ready()
        except ChildNotStarted as error:
            fix = "Give --python the path of the Python that the server is installed in, such as .venv/bin/python."
            raise BadInput(f"{python} could not be run as Python 3.10 or later: {error}", fix) from None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self._child.close()

    def version(self) -> str | None:
        """None if the server is not installed."""
        version: str | None = self._value("version")
        return version

    def load(
        self, tokenizer_folder: Path | None, template: str, replies: Sequence[SampleReply], dialect: Dialect | None
    ) -> None:
        """Without a tokenizer, the child makes one in which each marker is a single token."""
        texts = [text for reply in replies for text in (reply.prompt, reply.text)]
        forms = (*dialect.also, *dialect.tokens) if dialect else ()
        # A tag that holds a name, such as <function=get_time>, is not a token of any model.
        markers = {
            marker for text in (template, *forms, *texts) for marker in MARKER.findall(text) if "=" not in marker
        }
        folder = str(tokenizer_folder) if tokenizer_folder else None
        loaded = self._value("load", folder, template, TOOLS, texts, sorted(markers))
        self.tool_parsers, self.reasoning_parsers = loaded["tool_parsers"], loaded["reasoning_parsers"]
        self.tokenizer_error = _one_line(loaded["tokenizer_error"])

    def read(self, parsers: Parsers, reply: SampleReply, streamed: bool) -> Reading:
        message = ("read", parsers.tool, parsers.reasoning, streamed, reply.prompt, reply.text, reply.variables)
        answer = self._ask(message, _READ_SECONDS)
        return Reading(error=_one_line(answer["error"])) if "error" in answer else Reading(**answer["value"])

    def _value(self, *message: object) -> Any:
        answer = self._ask(message, _LOAD_SECONDS)
        if "error" in answer:
            raise CannotRunParsers(_one_line(answer["error"]))
        return answer["value"]

    def _ask(self, message: object, seconds: float) -> Any:
        try:
            return self._child.ask(message, seconds)
        except ChildError as error:
            raise CannotRunParsers(str(error)) from None


def _python_path(model_folder: Path | None) -> str:
    """A plugin may be on the user's PYTHONPATH. The model's folder is taken off it, so that none of its code runs."""
    folders = [Path(entry).resolve() for entry in os.environ.get("PYTHONPATH", "").split(os.pathsep) if entry]
    excluded = model_folder.resolve() if model_folder else None
    return os.pathsep.join(str(folder) for folder in folders if not (excluded and folder.is_relative_to(excluded)))


def _one_line(error: str) -> str:
    return clip(" ".join(error.split()), 240)
