"""What a server shows of its insides: the rendered prompt, the model's raw output, its context and its tokens.

Only the routes named here are ever requested, and only on the endpoint's own origin.
"""

import re
from typing import Any, NamedTuple

from iqprobe.client.session import json_body
from iqprobe.core.jsontext import dump_json
from iqprobe.core.paths import as_count, as_list, as_text, dig
from iqprobe.probes.doctor.scripts import Request
from iqprobe.probes.doctor.visit import Visit
from iqprobe.templates.render import Renderer, RenderError
from iqprobe.wire.protocols import CHAT, PROTOCOLS


class Rendered(NamedTuple):
    text: str
    run: str | None  # None if the template that the user gave made it

    @property
    def title(self) -> str:
        return "the server's rendered prompt" if self.run else "the prompt that --template renders"


class Window:
    def __init__(self, visit: Visit, renderer: Renderer | None) -> None:
        self._visit, self._session, self._renderer = visit, visit.session, renderer
        self._renders: dict[str, Rendered | None] = {}
        self._ways = [self._apply_template, self._debug_render, self._tokenize, self._prompt_text]
        self._last_run = ""
        self.is_open = False  # the server itself renders prompts

    @property
    def renders(self) -> bool:
        return self.is_open or self._renderer is not None

    async def context(self) -> tuple[int, str] | None:
        """The context length that the server reports, and where. Also recognises a server by its own route."""
        session, model = self._session, self._visit.model
        if session.server in (None, "llama.cpp"):
            props = await self._fetch("/props")
            if size := as_count(dig(props, "default_generation_settings", "n_ctx")):
                session.server = "llama.cpp"
                return size, self._last_run
        if session.server == "ollama":
            listed, key = dig(await self._fetch("/api/ps"), "models"), "name"
        elif session.server in ("vllm", "sglang"):
            listed, key = dig(await self._fetch("/v1/models"), "data"), "id"
        else:
            return None
        entry = next((entry for entry in as_list(listed) if dig(entry, key) in (model, f"{model}:latest")), None)
        size = as_count(dig(entry, "context_length") or dig(entry, "max_model_len"))
        return (size, self._last_run) if size else None

    async def render(self, request: Request) -> Rendered | None:
        """None if nothing renders prompts here, or if this request is refused."""
        if (key := dump_json(request)) not in self._renders:
            self._renders[key] = await self._served(request) or (None if self.is_open else self._local(request))
        return self._renders[key]

    async def raw_output(self, request: Request) -> tuple[str, str] | None:
        """What the model writes before any parser sees it, and the recording of that."""
        if (prompt := await self.render(request)) is None or not self.is_open:
            return None
        body: Request = {"model": self._visit.model, "prompt": prompt.text, "stream": False}
        limit = self._visit.limit
        if self._session.server == "ollama":
            body |= {"raw": True, "options": {"num_predict": limit, "temperature": 0}}
            text = dig(await self._fetch("/api/generate", body), "response")
        else:
            body |= {"max_tokens": limit, "temperature": 0, "skip_special_tokens": False}
            text = dig(await self._fetch("/v1/completions", body), "choices", 0, "text")
        return (text, self._last_run) if as_text(text) else None

    async def unknown_tokens(self, markers: list[str]) -> list[str]:
        """Those of the markers that the model's vocabulary splits into pieces."""
        if not (markers and self.is_open and self._session.server == "llama.cpp"):
            return []
        body = {"model": self._visit.model, "content": "\n".join(markers), "with_pieces": True}
        pieces = [dig(token, "piece") for token in as_list(dig(await self._fetch("/tokenize", body), "tokens"))]
        return [marker for marker in markers if marker not in pieces] if any(pieces) else []

    async def _served(self, request: Request) -> Rendered | None:
        """The first request finds the way that works, if any does."""
        body = {"model": self._visit.model, **CHAT.build(request)}
        for way in self._ways:
            if text := as_text(await way(body)):
                self._ways, self.is_open = [way], True
                return Rendered(text, self._last_run)
        self._ways = self._ways if self.is_open else []
        return None

    def _local(self, request: Request) -> Rendered | None:
        try:
            return Rendered(self._renderer.render_request(CHAT.build(request)), None) if self._renderer else None
        except RenderError:
            return None

    async def _apply_template(self, body: Request) -> Any:
        return self._session.server == "llama.cpp" and dig(await self._fetch("/apply-template", body), "prompt")

    async def _debug_render(self, body: Request) -> Any:
        if self._session.server != "ollama":
            return None
        body = PROTOCOLS["ollama"].build(body | {"max_tokens": 1}) | {"_debug_render_only": True}
        return dig(await self._fetch("/api/chat", body), "_debug_info", "rendered_template")

    async def _tokenize(self, body: Request) -> Any:
        if self._session.server not in ("vllm", "sglang"):
            return None
        if not (tokens := as_list(dig(await self._fetch("/tokenize", body), "tokens"))):
            return None
        answer = await self._fetch(
            "/detokenize", {"model": body["model"], "tokens": tokens, "skip_special_tokens": False}
        )
        return dig(answer, "prompt") or dig(answer, "text")

    async def _prompt_text(self, body: Request) -> Any:
        if self._session.server != "vllm":
            return None
        body = body | {"max_tokens": 1, "return_prompt_text": True}
        return dig(await self._fetch("/v1/chat/completions", body), "prompt_text")

    async def _fetch(self, route: str, body: Request | None = None) -> Any:
        """A route that is missing, forbidden or broken is only a window that is shut."""
        root = re.sub(r"/v\d\w*$", "", self._session.roots(self._visit.protocol)[0])
        folder = self._visit.experiment_folder()
        self._last_run = folder.as_posix()
        return json_body(await self._session.fetch(root + route, folder, self._visit.protocol, body))
