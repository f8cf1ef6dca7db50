"""Fetch a chat template from a server that publishes it, or from the Hugging Face hub. Every request is recorded."""

import asyncio
import os
import re
from collections.abc import Awaitable, Callable
from pathlib import Path
from typing import Any
from urllib.parse import quote, urljoin, urlsplit

from iqprobe.checks.case import Rules
from iqprobe.checks.delivery import check_ending
from iqprobe.client.endpoint import Endpoint, choose_endpoint
from iqprobe.client.session import Session, json_body
from iqprobe.core.errors import BadInput, CannotTest
from iqprobe.core.exchange import Exchange
from iqprobe.core.paths import as_dict, as_list, as_text, dig
from iqprobe.store.files import decode
from iqprobe.store.masking import mask_url, protect
from iqprobe.store.runs import RunStore
from iqprobe.templates.source import DEFAULT, TOOL_USE, ChatTemplate
from iqprobe.templates.sources.load import CONFIG_FILE, JINJA_FILE, PROCESSOR_FILE, Remote, config_of_text
from iqprobe.wire.protocols import CHAT

_HUB = "https://huggingface.co"
_REDIRECTS = 3
_ORIGIN = re.compile(r"^\w+://[^/?#]+")
_API_PATH = re.compile(r"(/(v\d+(/.*)?|api(/chat)?|props|tokenizer_info))?/?$")


class NotPublished(BadInput):
    """The server answers, and has no route for its template."""


def load_from_url(url: str, remote: Remote) -> ChatTemplate:
    environ = dict(os.environ)
    # A SOURCE is not the endpoint that the key was set for, unless it is on the same origin.
    if _ORIGIN.findall(environ.get("IQPROBE_BASE_URL", "").lower()) != _ORIGIN.findall(url.lower()):
        environ.pop("IQPROBE_API_KEY", None)
    endpoint = choose_endpoint(
        environ, base_url=url, model=remote.model, headers=remote.headers, timeout=remote.timeout
    )
    is_file = urlsplit(url).path.endswith((".jinja", ".jinja2", ".j2", ".json"))
    return _recorded(endpoint, remote, _fetch_file if is_file else fetch_served_template)


def load_from_hub(model_id: str, remote: Remote) -> ChatTemplate:
    endpoint = choose_endpoint({}, base_url=os.environ.get("HF_ENDPOINT") or _HUB, timeout=remote.timeout)
    endpoint.key = os.environ.get("HF_TOKEN", "").strip() or None
    protect(endpoint.key)
    return _recorded(endpoint, remote, lambda session: _fetch_from_hub(session, model_id))


async def fetch_served_template(session: Session) -> ChatTemplate:
    """Ask in turn as llama.cpp, vLLM and Ollama publish it. Raises NotPublished, or another CannotTest."""
    source, model = mask_url(session.endpoint.base_url), session.endpoint.model
    root = _API_PATH.sub("", urlsplit(session.endpoint.base_url).path, count=1)

    async def get(server: str, route: str, request: Any = None) -> dict[str, Any]:
        if session.server not in (None, server):
            return {}
        return as_dict(json_body(await _fetch(session, root + route, request)))

    props = await get("llama.cpp", "/props" + (f"?model={quote(model, safe='')}" if model else ""))
    if as_text(props.get("chat_template")):
        texts = {DEFAULT: props["chat_template"], TOOL_USE: props.get("chat_template_tool_use") or None}
        return ChatTemplate.of_config(props | {"chat_template": texts}, source, "llama.cpp")
    if (info := await get("vllm", "/tokenizer_info")).get("chat_template"):
        return ChatTemplate.of_config(info, source, "vllm")
    if names := [as_text(dig(entry, "name")) for entry in as_list((await get("ollama", "/api/tags")).get("models"))]:
        if not model and len(names) > 1:
            raise BadInput(f"{source} is Ollama, with several models: {', '.join(names)}", "Pass --model NAME.")
        shown = await get("ollama", "/api/show", {"model": model or names[0]})
        if not shown:
            raise BadInput(f"{source} is Ollama, and has no model {model}; it has: {', '.join(names)}")
        return ChatTemplate.of_config({"chat_template": shown.get("template")}, source, "ollama")
    raise NotPublished(
        f"{source} does not publish its chat template",
        "llama.cpp always does, and vLLM with --enable-tokenizer-info-endpoint. Else give the model's folder or id.",
    )


def _recorded(endpoint: Endpoint, remote: Remote, fetch: Callable[[Session], Awaitable[ChatTemplate]]) -> ChatTemplate:
    session = Session(endpoint, RunStore(remote.runs).create("template"), Rules())

    async def closing() -> ChatTemplate:
        async with session:
            return await fetch(session)

    try:
        template = asyncio.run(closing())
    except CannotTest as error:
        session.run.finish(error.code)
        raise
    session.run.finish("ok")
    return template


def _untested(code: str, message: str, fix: str = "") -> CannotTest:
    error = CannotTest(message, fix)
    error.code = code
    return error


async def _fetch(session: Session, path: str, request: Any = None, *, refusal: str = "") -> Exchange:
    exchange = await session.fetch(path, session.run.next_folder(), CHAT, request)
    if ending := check_ending(exchange):
        raise _untested(ending.code if ending.untested else "UNAVAILABLE", ending.message)
    if exchange.status in (401, 403):
        fix = refusal or "Set IQPROBE_BASE_URL to this server beside IQPROBE_API_KEY, or pass the key with --header."
        raise _untested("AUTH_FAILED", f"{exchange.url} answered HTTP {exchange.status}", fix)
    if exchange.status in (429, 502, 503, 504):
        raise _untested("UNAVAILABLE", f"{exchange.url} answered HTTP {exchange.status}")
    return exchange


async def _fetch_text(session: Session, path: str, refusal: str = "") -> str | None:
    """None if there is no such file. A redirect is followed only within the origin, and without credentials."""
    endpoint = session.endpoint
    try:
        for _ in range(_REDIRECTS + 1):
            exchange = await _fetch(session, path, refusal=refusal)
            if exchange.status == 200:
                return decode(exchange.body, Path(path))
            if exchange.status == 404:
                return None
            here = urlsplit(endpoint.url(path))
            target = urlsplit(urljoin(here.geturl(), exchange.headers.get("location", "")))
            if target[:2] != here[:2] or target.path == here.path:
                break
            origin = f"{here.scheme}://{here.netloc.rpartition('@')[2]}"
            session.endpoint, path = Endpoint(origin, timeout=endpoint.timeout), target.path
    finally:
        session.endpoint = endpoint
    raise BadInput(f"{exchange.url} answered HTTP {exchange.status}", "Download the file, and give its path.")


async def _fetch_file(session: Session) -> ChatTemplate:
    source, path = mask_url(session.endpoint.base_url), urlsplit(session.endpoint.base_url).path
    if (text := await _fetch_text(session, path)) is None:
        raise BadInput(f"{source} answered HTTP 404")
    if text.lstrip()[:14].lower() == "<!doctype html":
        raise BadInput(f"{source} is a web page", "Give the URL of the raw file.")
    return ChatTemplate.of_config(config_of_text(text, path), source)


async def _fetch_from_hub(session: Session, model_id: str) -> ChatTemplate:
    root = f"{urlsplit(session.endpoint.base_url).path.rstrip('/')}/{model_id}/resolve/main/"
    refusal = "Check the id's spelling. For a gated or private model, set HF_TOKEN."

    async def get(name: str) -> dict[str, Any]:
        text = await _fetch_text(session, root + name, refusal)
        return {} if text is None else config_of_text(text, f"{model_id}/{name}")

    config = await get(CONFIG_FILE) | await get(JINJA_FILE)
    if not config.get("chat_template"):
        config |= await get(PROCESSOR_FILE)
    if not config:
        raise BadInput(
            f"{model_id} is neither a file nor a Hugging Face model with a {CONFIG_FILE}",
            "For a GGUF repository, give the downloaded file, or the id of the original model.",
        )
    return ChatTemplate.of_config(config, model_id)
