"""What a server shows through its own routes: the rendered prompt, the model's raw output, its context and tokens.

Only the routes that a server's module names are ever requested, and only on the endpoint's own origin.
"""

import asyncio
import re
from collections.abc import Sequence
from typing import Any, NamedTuple

from iqprobe.client.session import json_body
from iqprobe.core.jsontext import dump_json
from iqprobe.core.paths import as_list, dig
from iqprobe.probes.doctor.client import DoctorClient
from iqprobe.probes.doctor.shared_tasks import together
from iqprobe.prompts import conversations
from iqprobe.prompts.conversations import Request
from iqprobe.prompts.renderer import Prompt, PromptRenderer
from iqprobe.servers.known import SERVERS, UNRECOGNISED, server_named
from iqprobe.servers.server import Server
from iqprobe.wire.protocols import CHAT

# A prompt's length is estimated on the high side, since a server refuses a limit that does not fit its context.
_CHARACTERS_PER_TOKEN = 3
_SMALLEST_USEFUL_LIMIT = 16
_UNCOUNTED_TOKENS = 1  # servers differ in whether they count the last token


class ContextLength(NamedTuple):
    tokens: int
    run: str | None


class RawOutput(NamedTuple):
    text: str
    run: str | None
    is_capped: bool = False  # the server ended it well before the limit that was asked for


class RecordedRoutes:
    """A server's `Routes`, for one question. `run` is the recording that answered it."""

    def __init__(self, client: DoctorClient, model: str | None) -> None:
        self._client, self.model = client, model
        self.run: str | None = None

    async def fetch(self, route: str, body: Request | None = None) -> Any:
        client = self._client
        path = re.sub(r"/v\d\w*$", "", client.session.roots(client.protocol)[0]) + route
        exchange, self.run = await client.tasks.once((path, dump_json(body)), lambda: client.fetch(path, body))
        return json_body(exchange)


class ServerInspector:
    """A `PromptRenderer` that asks the server, or else the template that the user gave."""

    def __init__(self, client: DoctorClient, model: str | None, template: PromptRenderer | None) -> None:
        self._client, self.model, self._template = client, model, template
        self.server = server_named(client.session.server)
        self.context: ContextLength | None = None

    @classmethod
    async def open(cls, client: DoctorClient, model: str | None, template: PromptRenderer | None) -> "ServerInspector":
        """Reads the context length and the version. That can also identify a server whose signs a gateway hides."""
        inspector, session = cls(client, model, template), client.session
        for server in inspector._candidates():
            routes = inspector.routes()
            length, version = server.context_length(routes), server.version(inspector.routes())
            tokens, session.server_version = await asyncio.gather(length, version)
            if tokens:
                inspector.server, inspector.context = server, ContextLength(tokens, routes.run)
                session.server, session.context_length = server.name, tokens
                break
        return inspector

    def routes(self) -> RecordedRoutes:
        return RecordedRoutes(self._client, self.model)

    async def server_renders(self) -> bool:
        return await self._served(conversations.greeting()) is not None

    async def can_render(self) -> bool:
        return self._template is not None or await self.server_renders()

    async def render(self, requests: Sequence[Request]) -> list[Prompt | None]:
        if await self.server_renders():
            return await together(*map(self._served, requests))
        if self._template:
            return await self._template.render([CHAT.build(request) for request in requests])
        return [None] * len(requests)

    async def unknown_tokens(self, markers: list[str]) -> list[str]:
        if not (markers and await self.server_renders()):
            return []
        return await self.server.unknown_tokens(self.routes(), markers)

    async def raw_output(self, request: Request) -> RawOutput | None:
        """What the model writes before any parser sees it."""
        prompt = await self._served(request) if await self.server_renders() else None
        if prompt is None:
            return None
        routes, limit = self.routes(), self._client.limit
        if self.context:
            limit = min(limit, self.context.tokens - len(prompt.text) // _CHARACTERS_PER_TOKEN)
        if limit < _SMALLEST_USEFUL_LIMIT:
            return None
        text, cut_after = await self.server.complete(routes, prompt.text, limit)
        is_capped = cut_after is not None and cut_after < limit - _UNCOUNTED_TOKENS
        return RawOutput(text, routes.run, is_capped) if text else None

    def _candidates(self) -> list[Server]:
        if self.server is UNRECOGNISED:
            return [server for server in SERVERS.values() if server.is_found_by_route]
        return [self.server]

    async def _served(self, request: Request) -> Prompt | None:
        routes = self.routes()
        text = await self.server.render_prompt(routes, {"model": self.model, **CHAT.build(request)})
        if not text:
            return None
        prompt = Prompt(text, routes.run)
        if not any(isinstance(dig(message, "content"), list) for message in as_list(request.get("messages"))):
            self._client.plain_prompts.append(prompt)
        return prompt
