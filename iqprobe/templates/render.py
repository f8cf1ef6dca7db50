"""Render a chat request with a template that runs in the sandbox."""

import json
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, nullcontext, suppress
from typing import Any, NamedTuple

from iqprobe.core import limits
from iqprobe.core.errors import BadInput, OverLimit
from iqprobe.core.finding import Finding
from iqprobe.core.jsontext import clip
from iqprobe.core.paths import as_dict
from iqprobe.prompts.renderer import Prompt
from iqprobe.templates.input_forms import InputForms
from iqprobe.templates.messages import (
    Message,
    as_transformers_passes,
    has_text_parts,
    with_content_as_parts,
    with_joined_parts,
    with_parsed_arguments,
    without_null_content,
)
from iqprobe.templates.sandbox import Sandbox
from iqprobe.templates.source import ChatTemplate

BOUNDARY_TOKENS = ("bos_token", "eos_token")
# Used where the source gives no such token, so that a turn which ends with one is still seen to end.
PLACEHOLDER_TOKENS = {name: f"<{name}>" for name in BOUNDARY_TOKENS}
_OVER_LIMIT_FIX = "Look in the template for an endless loop, runaway recursion or a huge value."


class RenderError(Exception):
    """The template raised, or is not valid Jinja."""

    def __init__(self, reason: str, line: int | None, text: str, refused: bool) -> None:
        super().__init__(f"line {line}: {clip(reason, 300)}" if line else clip(reason, 300))
        self.reason, self.line = reason, line
        lines = text.replace("\r\n", "\n").replace("\r", "\n").split("\n")
        self.source_line = clip(lines[line - 1].strip(), 160) if line and line <= len(lines) else ""
        self.refused = refused  # on purpose, with raise_exception

    def finding(self, when: str) -> Finding:
        message = f"{when}, the template fails{' at' if self.line else ':'} {self}"
        fix = "Change the request as the message asks, or use another template." if self.refused else ""
        return Finding(
            "TEMPLATE_ERROR", message, fix=fix or "Correct that line, or use another template.", line=self.line
        )


class TooDeep(OverLimit):
    """Runaway recursion. Unlike the other limits, it leaves the sandbox fit for more renders."""


class Outline(NamedTuple):
    variables: dict[str, list[str]]  # names that a caller may set, with the strings that each is compared with
    uses: list[str]  # filters, tests, globals and the generation tag


class Renderer:
    """One template in a sandbox. All its renders share one allowance of time."""

    def __init__(self, template: ChatTemplate, sandbox: Sandbox, tokens: Mapping[str, str] | None = None) -> None:
        self.template, self.sandbox = template, sandbox
        self.tokens = {**dict.fromkeys(BOUNDARY_TOKENS, ""), **(tokens or {}), **template.tokens}
        self.forms = InputForms(self._render_or_empty)
        self._compiled: dict[str, dict[str, Any]] = {}
        sandbox.seconds_left = limits.TEMPLATE_SECONDS

    def outline(self, has_tools: bool = True) -> Outline:
        name = self.template.name_for(has_tools)
        if self.sandbox.holder is not self:
            self._compiled.clear()
        if name not in self._compiled:
            self._compiled[name] = self._ask({"name": name, "text": self.template.texts[name]})
            self.sandbox.holder = self
        return Outline(**self._checked(self._compiled[name], name))

    def render(self, messages: list[Message], tools: Any = None, variables: Mapping[str, Any] | None = None) -> str:
        """The messages go in exactly as they are. Raises RenderError or OverLimit."""
        self.outline(tools is not None)
        name = self.template.name_for(tools is not None)
        given = {"tools": tools, "documents": None, "add_generation_prompt": True, **self.tokens, **(variables or {})}
        given["messages"] = messages
        room = limits.PROMPT_CHARS + limits.PROMPT_GROWTH * len(json.dumps(given))
        return str(self._checked(self._ask({"name": name, "variables": given, "room": room}), name)["prompt"])

    def render_request(self, request: Mapping[str, Any], variables: Mapping[str, Any] | None = None) -> str:
        """A chat request's prompt, as transformers gives it. `variables` override its `chat_template_kwargs`.

        As on a server, string arguments are parsed first, and text parts are joined if the template takes strings.
        """
        messages, tools = self._messages_of(request), request.get("tools")
        given = _variables_of(request) | dict(variables or {})
        parsed = [with_parsed_arguments(message) for message in messages]
        try:
            return self.render(parsed, tools, given)
        except RenderError:
            if parsed != messages:  # a few templates take only string arguments
                with suppress(RenderError):
                    return self.render(messages, tools, given)
            raise

    def render_as_server(self, request: Mapping[str, Any]) -> str:
        """A server also replaces null content, and converts each message to the form that the template needs."""
        messages = [without_null_content(message) for message in self._messages_of(request)]
        if self.forms.needs_parts:
            messages = [with_content_as_parts(message) for message in messages]
        if any("tool_calls" in message for message in messages) and not self.forms.needs_string_arguments:
            messages = [with_parsed_arguments(message) for message in messages]
        messages = self.forms.with_needed_reasoning(messages)
        variables = {**PLACEHOLDER_TOKENS, **self.template.tokens, **_variables_of(request)}
        return self.render(messages, request.get("tools"), variables)

    def missing_tokens(self, has_tools: bool) -> list[str]:
        """Special tokens that the template reads and its source does not give."""
        read = self.outline(has_tools).variables
        return [name for name in BOUNDARY_TOKENS if name in read and name not in self.template.tokens]

    def _messages_of(self, request: Mapping[str, Any]) -> list[Message]:
        messages = [as_transformers_passes(message) for message in chat_messages(request)]
        if any(map(has_text_parts, messages)) and not self.forms.reads_parts:
            return [with_joined_parts(message) for message in messages]
        return messages

    def _render_or_empty(self, messages: list[Message], tools: Any) -> str:
        try:
            return self.render(messages, tools)
        except RenderError:
            return ""

    def _ask(self, job: dict[str, Any]) -> dict[str, Any]:
        try:
            return self.sandbox.ask(job)
        except OverLimit as error:
            raise OverLimit(f"{self.template.source}: the template {error}", _OVER_LIMIT_FIX) from None

    def _checked(self, answer: dict[str, Any], name: str) -> dict[str, Any]:
        if "too_deep" in answer:
            raise TooDeep(f"{self.template.source}: the template recursed too deeply", _OVER_LIMIT_FIX)
        if "error" in answer:
            raise RenderError(answer["error"], answer["line"], self.template.texts[name], answer["refused"])
        return answer


class SandboxPromptRenderer:
    """The `PromptRenderer` of a template in the sandbox. It renders each request as a server would."""

    def __init__(self, renderer: Renderer) -> None:
        self._renderer, self.template = renderer, renderer.template
        self._rendered: dict[str, Prompt | RenderError] = {}

    async def render(self, requests: Sequence[dict[str, Any]]) -> list[Prompt | None]:
        rendered = map(self.prompt_or_error, requests)
        return [prompt if isinstance(prompt, Prompt) else None for prompt in rendered]

    async def unknown_tokens(self, markers: list[str]) -> list[str]:
        """A template comes without its model's vocabulary, so no marker is known to be missing from it."""
        return []

    def prompt_or_error(self, request: dict[str, Any]) -> Prompt | RenderError:
        key = repr(request)
        if key not in self._rendered:
            try:
                self._rendered[key] = Prompt(self._renderer.render_as_server(request))
            except RenderError as error:
                self._rendered[key] = error
        return self._rendered[key]


@contextmanager
def rendering(
    template: ChatTemplate, sandbox: Sandbox | None = None, tokens: Mapping[str, str] | None = None
) -> Iterator[Renderer]:
    """A renderer in the sandbox given, or in one of its own. `tokens` stand in for those that the source lacks."""
    with nullcontext(sandbox) if sandbox else Sandbox() as running:
        yield Renderer(template, running, tokens)


def chat_messages(request: Mapping[str, Any]) -> list[Message]:
    messages = request.get("messages")
    if not isinstance(messages, list) or not messages or not all(isinstance(message, dict) for message in messages):
        raise BadInput("the payload's `messages` is not a list of messages", "Give a chat request's JSON body.")
    return messages


def _variables_of(request: Mapping[str, Any]) -> dict[str, Any]:
    variables = {key: request[key] for key in ("documents", "add_generation_prompt") if key in request}
    return variables | as_dict(request.get("chat_template_kwargs"))
