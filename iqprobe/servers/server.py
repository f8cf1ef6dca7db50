"""What iqprobe can know about a server or a gateway. Each module in this folder fills it in for one of them."""

import re
from collections.abc import Mapping
from types import MappingProxyType
from typing import Any, NamedTuple, Protocol

from iqprobe.core.action import Action
from iqprobe.core.paths import FieldPath, as_count, as_dict, as_text, dig
from iqprobe.dialects.rows import Dialect
from iqprobe.schemas.restrictions import Restriction
from iqprobe.servers.package import Package

Request = dict[str, Any]


class Signs(NamedTuple):
    """How a server can be recognised from a reply or a model list. One sign is enough."""

    fingerprint: str = ""  # a pattern for `system_fingerprint`
    keys: tuple[FieldPath, ...] = ()  # fields that only this server sends
    owner: str = ""  # `owned_by` in its model list
    header: str = ""  # its `Server` header
    error: str = ""  # a pattern for errors that only this server gives
    host: str = ""  # the domain of a hosted API

    def show_in(self, document: dict[str, Any], headers: Mapping[str, str], error: str) -> bool:
        fingerprint = document.get("system_fingerprint")
        if fingerprint and self.fingerprint and re.match(self.fingerprint, as_text(fingerprint)):
            return True
        for key in self.keys:
            if key[0] in document and key[-1] in as_dict(dig(document, *key[:-1])):
                return True
        if self.owner and "data" in document and dig(document, "data", 0, "owned_by") == self.owner:
            return True
        if self.header and headers.get("server") == self.header:
            return True
        return bool(error and self.error and re.search(self.error, error))


class Parsers(NamedTuple):
    """A server's names for the parsers of one dialect."""

    tool: str
    reasoning: str = ""
    plugin: str = ""  # the package that provides them, if the server does not
    other_flags: tuple[tuple[str, str | None], ...] = ()  # what else the server needs for this dialect
    requirements: str = ""  # the versions of the plugin and the server that work together, as pip takes them


class RoleChanges(NamedTuple):
    """What a server does to system and developer messages before its Jinja template sees them."""

    renames_developer: tuple[str, ...] = ()  # the protocols on which a developer message becomes a system message
    keeps_developer: tuple[str, ...] = ()  # it does not do that for a template that holds one of these texts
    gathers_after_renaming: bool = False  # it then joins all system messages into the first
    gathers_system: tuple[str, ...] = ()  # the protocols on which it does so for a template that takes no later one


class ModelDetails(NamedTuple):
    """What a server says about the model that it serves."""

    names: tuple[str, ...] = ()  # other than the served name, such as the path of its weights
    parsers: Parsers | None = None  # those that are running, with "" for none


class Completion(NamedTuple):
    text: str
    cut_after: int | None = None  # how many tokens it has, if a limit ended it


class Routes(Protocol):
    """The server's own routes, on the endpoint's origin. Every request to them is recorded and counted."""

    @property
    def model(self) -> str | None: ...

    async def fetch(self, route: str, body: Request | None = None) -> Any:
        """GET the route, or POST the body to it. Gives the JSON reply, or None if the route is missing or refuses."""


class Server:
    """The defaults describe a server that shows nothing but its chat route."""

    name = ""
    title = ""
    signs = Signs()
    # The command that the user restarts, if the title is not its name.
    command = ""
    # By code, the change of flags that mends a fault. The first sentence of the fix is written from it.
    actions: Mapping[str, Action] = MappingProxyType({})
    # By code, the fix in words. Where the code has an action, this follows the action's sentence.
    fixes: Mapping[str, str] = MappingProxyType({})
    # How to serve another chat template, where no file is at hand. `{need}` stands for what that template must do.
    template_fix = ""
    # A sentence that says when `chat_template` gives a Jinja template.
    template_publishing = ""
    # It has a Jinja engine of its own, which may accept a template that Python's does not.
    has_own_jinja = False
    # None if it does not run Jinja templates, or nothing is known.
    role_changes: RoleChanges | None = None

    # The change after which it uses the template that came with the model.
    own_template_action: Action | None = None
    # The change after which it gives the template each message's text as a string.
    string_content_action: Action | None = None
    # What to know when raising its context.
    context_note = ""
    # How it is installed and started, if `template flags` can run its parsers.
    package: Package | None = None
    # What it refuses in a tool's schema. `iqprobe tools` warns of these.
    schema_restrictions: tuple[Restriction, ...] = ()
    # The user picks the tool parser by name. Other servers derive it from the template, so a bad template breaks it.
    has_named_parsers = False
    # Those names, by dialect, and by family for the families that have parsers of their own.
    parsers: Mapping[str, Parsers] = MappingProxyType({})
    family_parsers: Mapping[str, Parsers] = MappingProxyType({})
    # The names with which it chooses the parsers itself.
    automatic_parsers: Parsers | None = None
    # By parser, the tokens that it must find in the model's vocabulary.
    parser_tokens: Mapping[str, tuple[str, ...]] = MappingProxyType({})
    # What is left to do if it has no parser for a model.
    no_parser_fix = ""
    # Flags without which the tool parser does not run.
    tool_parser_switches: tuple[str, ...] = ()
    # Many providers run it, and their replies look like those of the user's own.
    is_often_hosted = False
    # A gateway can hide its signs, so `context_length` is also tried on a server that is not recognised.
    is_found_by_route = False
    # Request fields that leave the output limit to the server, whose own cap applies only then.
    default_limit_fields: Mapping[str, Any] = MappingProxyType({})

    @property
    def dialect_keys(self) -> tuple[str, ...]:
        """The keys with which a user's `[dialects.NAME]` table gives this server's `Parsers`."""
        return (self.name, f"{self.name}_reasoning", f"{self.name}_plugin") if self.has_named_parsers else ()

    def describe(self, action: Action) -> str:
        """The sentence that tells the user to take an action on this server."""
        return action.describe(self.command or self.title or "the server")

    def parsers_for(self, dialect: Dialect, family: str = "") -> Parsers | None:
        configured = dict(dialect.server_settings)
        if self.dialect_keys and configured.get(self.name):
            tool, reasoning, plugin = (configured.get(key, "") for key in self.dialect_keys)
            return Parsers(tool, reasoning, plugin)
        return self.family_parsers.get(family) or self.parsers.get(dialect.name)

    def parser_action(self, dialect: Dialect, thinks: bool | None, family: str = "") -> Action | None:
        """Both parsers for a model, or None if the server has no tool parser for it.

        A reasoning parser swallows the answer of a model that does not think, so it is removed for such a model.
        If `thinks` is None, that is not known, and the reasoning parser is left as it is.
        """
        parsers = self.parsers_for(dialect, family)
        return self.action_for_parsers(parsers, dialect.always_thinks or thinks) if parsers else None

    def action_for_parsers(self, parsers: Parsers, thinks: bool | None) -> Action:
        flags: dict[str, str | None] = dict.fromkeys(self.tool_parser_switches)
        flags |= {"--tool-call-parser": parsers.tool, **dict(parsers.other_flags)}
        if thinks and parsers.reasoning:
            return Action(flags | {"--reasoning-parser": parsers.reasoning})
        return Action(flags, remove=("--reasoning-parser",) if thinks is False else ())

    def plugin_for(self, dialect: Dialect) -> str:
        parsers = self.parsers_for(dialect)
        return parsers.plugin if parsers else ""

    def context_action(self, tokens: int) -> Action | None:
        """Give each request a context of this many tokens."""
        return None

    def template_action(self, path: str) -> Action | None:
        """Serve the Jinja template in a file."""
        return None

    async def chat_template(self, routes: Routes) -> dict[str, Any] | None:
        """The template that the server publishes, under the keys of a tokenizer_config.json."""
        return None

    async def modelfile(self, routes: Routes) -> str | None:
        """The Modelfile of the served model, on a server whose templates are written in Go's syntax."""
        return None

    async def context_length(self, routes: Routes) -> int | None:
        return None

    async def version(self, routes: Routes) -> str | None:
        """The server's version, from a route that reveals no secret."""
        return None

    async def model_details(self, routes: Routes) -> ModelDetails:
        return ModelDetails()

    async def slots(self, routes: Routes) -> int | None:
        """How many requests it works on at once. None if there is no known limit."""
        return None

    async def render_prompt(self, routes: Routes, request: Request) -> str | None:
        """The prompt that the server makes of a chat request."""
        return None

    async def complete(self, routes: Routes, prompt: str, limit: int) -> Completion:
        """What the model writes after a prompt, before any parser sees it."""
        body = {"model": routes.model, "prompt": prompt, "stream": False, "max_tokens": limit, "temperature": 0}
        reply = await routes.fetch("/v1/completions", body | {"skip_special_tokens": False})
        is_cut = dig(reply, "choices", 0, "finish_reason") == "length"
        cut_after = as_count(dig(reply, "usage", "completion_tokens")) if is_cut else None
        return Completion(as_text(dig(reply, "choices", 0, "text")), cut_after)

    async def unknown_tokens(self, routes: Routes, markers: list[str]) -> list[str]:
        """Those of the markers that the model's vocabulary splits into pieces."""
        return []

    def exact_prompt_tokens(self, document: Any) -> int | None:
        """The prompt's length, from a field of the reply that no gateway would make up."""
        return None

    def thinking_switch(self, on: bool) -> Request:
        """The request fields that turn thinking on or off. A server that runs a template passes it the switch."""
        return {"chat_template_kwargs": {"enable_thinking": on, "thinking": on}}
