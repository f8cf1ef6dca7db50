"""The script that runs templates in a child process. Each job is a JSON text.

It imports nothing of iqprobe, so that it starts fast. Its Jinja is set up as transformers' is.
"""

import contextlib
import json
from collections.abc import Callable
from datetime import datetime
from typing import Any, NoReturn

from jinja2 import Template, TemplateSyntaxError, nodes
from jinja2.ext import Extension, loopcontrols
from jinja2.parser import Parser
from jinja2.sandbox import ImmutableSandboxedEnvironment

_FILENAME = "<template>"
_LOCAL_SCOPES = (nodes.For, nodes.Macro, nodes.CallBlock)


class Refusal(Exception):
    """The template's own `raise_exception`."""


class _Generation(Extension):
    """`{% generation %}` marks text for training, and changes nothing in the prompt."""

    tags = {"generation"}  # noqa: RUF012

    def parse(self, parser: Parser) -> nodes.Node:
        line = next(parser.stream).lineno
        body = parser.parse_statements(("name:endgeneration",), drop_needle=True)
        return nodes.CallBlock(self.call_method("_body"), [], [], body).set_lineno(line)

    def _body(self, caller: Callable[[], str]) -> str:
        return caller()


def _refuse(message: object) -> NoReturn:
    raise Refusal(message)


def _to_json(
    value: Any, ensure_ascii: bool = False, indent: Any = None, separators: Any = None, sort_keys: bool = False
) -> str:
    return json.dumps(value, ensure_ascii=ensure_ascii, indent=indent, separators=separators, sort_keys=sort_keys)


def _environment() -> ImmutableSandboxedEnvironment:
    # Folding constants takes longer than it saves, for a template that is rendered a few dozen times.
    environment = ImmutableSandboxedEnvironment(
        trim_blocks=True, lstrip_blocks=True, extensions=[_Generation, loopcontrols], optimized=False
    )
    environment.filters.update(tojson=_to_json, fromjson=lambda text: json.loads(text))
    started = datetime.now()  # one moment for every render, so that prompts can be compared
    environment.globals.update(raise_exception=_refuse, strftime_now=lambda format: started.strftime(format))
    return environment


class _Outline:
    """What the source shows that rendering can't: which variables a caller may set, and which extras it uses."""

    def __init__(self, tree: nodes.Template) -> None:
        self.read: dict[str, list[str]] = {}  # each name, with the strings that it is compared with
        self.uses: set[str] = set()
        self._bound: set[str] = set()
        self._bound_globally: set[str] = set()
        self._optional: set[str] = set()
        self._visit(tree, local=False)

    def variables(self) -> dict[str, list[str]]:
        defaulted = self._optional & self._bound_globally
        return {name: words for name, words in self.read.items() if name not in self._bound or name in defaulted}

    def _visit(self, node: nodes.Node, local: bool) -> None:
        if isinstance(node, nodes.Name):
            if node.ctx == "load":
                self.read.setdefault(node.name, [])
            else:
                self._bound.add(node.name)
                self._bound_globally.update(() if local else (node.name,))
        elif isinstance(node, nodes.Macro):
            self._bound.add(node.name)
        elif isinstance(node, nodes.ExtensionAttribute):
            self.uses.add("generation")
        elif isinstance(node, nodes.Filter | nodes.Test):
            self.uses.add(node.name)
            if node.name in ("defined", "undefined", "default", "d") and isinstance(node.node, nodes.Name):
                self._optional.add(node.node.name)
        elif isinstance(node, nodes.Compare) and isinstance(node.expr, nodes.Name):
            words = (constant.value for constant in node.find_all(nodes.Const))
            self.read.setdefault(node.expr.name, []).extend(word for word in words if isinstance(word, str))
        for child in node.iter_child_nodes():
            self._visit(child, local or isinstance(node, _LOCAL_SCOPES))


class _Worker:
    def __init__(self) -> None:
        self._environment = _environment()
        self._templates: dict[str, Template] = {}

    def answer(self, job: dict[str, Any]) -> dict[str, Any]:
        try:
            if "text" in job:
                return self._compile(job["name"], job["text"])
            return self._render(job["name"], job["variables"], job["room"])
        except RecursionError:
            return {"too_deep": True}
        except MemoryError:
            return {"over": "ran out of the memory that it is allowed"}
        except Exception as error:
            if isinstance(error, OverflowError) or "integer string conversion" in str(error):
                return {"over": "made a number or a range that is too large"}
            return _describe(error)

    def _compile(self, name: str, text: str) -> dict[str, Any]:
        tree = self._environment.parse(text)
        outline = _Outline(tree)
        self._templates[name] = self._environment.from_string(tree)
        provided = {*self._environment.globals, "loop", "caller", "varargs", "kwargs", "self"}
        variables = {name: words for name, words in outline.variables().items() if name not in provided}
        return {"variables": variables, "uses": sorted(outline.uses | (provided & set(outline.read)))}

    def _render(self, name: str, variables: dict[str, Any], room: int) -> dict[str, Any]:
        pieces = []
        for piece in self._templates[name].generate(variables):
            pieces.append(piece)
            if (room := room - len(piece)) < 0:
                return {"over": "wrote far more text than it was given"}
        return {"prompt": "".join(pieces)}


def _describe(error: Exception) -> dict[str, Any]:
    line = error.lineno if isinstance(error, TemplateSyntaxError) else None
    trace = error.__traceback__
    while trace:
        if trace.tb_frame.f_code.co_filename == _FILENAME:
            line = trace.tb_lineno
        trace = trace.tb_next
    refused = isinstance(error, Refusal)
    reason = str(error) if refused else f"{type(error).__name__}: {error}"
    return {"error": reason[:2000], "line": line, "refused": refused}


def make_handler(memory_bytes: int) -> Callable[[str], dict[str, Any]]:
    # Windows has no `resource`, and macOS refuses this limit. The time limit still holds there.
    with contextlib.suppress(ImportError, ValueError, OSError):
        import resource

        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
        resource.setrlimit(resource.RLIMIT_AS, (memory_bytes, memory_bytes))
    worker = _Worker()
    return lambda job: worker.answer(json.loads(job))
