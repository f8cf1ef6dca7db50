"""Fetch a chat template from a server that publishes it, or from a file's URL. Every request is recorded."""

import asyncio
import os
import re
from collections.abc import Awaitable, Callable
from pathlib import Path
from typing import Any
from urllib.parse import urljoin, urlsplit

from iqprobe.checks.case import Rules
from iqprobe.checks.delivery import check_ending
from iqprobe.client.endpoint import Endpoint, choose_endpoint
from iqprobe.client.session import Session, json_body
from iqprobe.core.errors import BadInput, CannotTest, cannot_test
from iqprobe.core.exchange import Exchange
from iqprobe.servers.known import SERVERS
from iqprobe.store.files import decode
from iqprobe.store.masking import mask_url
from iqprobe.store.runs import RunStore
from iqprobe.templates.source import ChatTemplate
from iqprobe.templates.sources.fetch_options import FetchOptions
from iqprobe.templates.sources.model_files import config_of_text
from iqprobe.wire.protocols import CHAT

_REDIRECTS = 3
_ORIGIN = re.compile(r"^\w+://[^/?#]+")
_API_PATH = re.compile(r"(/(v\d+(/.*)?|api(/chat)?|props|tokenizer_info))?/?$")


def load_from_url(url: str, options: FetchOptions) -> ChatTemplate:
    environ = dict(os.environ)
    # A SOURCE is not the endpoint that the key was set for, unless it is on the same origin.
    if _ORIGIN.findall(environ.get("IQPROBE_BASE_URL", "").lower()) != _ORIGIN.findall(url.lower()):
        environ.pop("IQPROBE_API_KEY", None)
    endpoint = choose_endpoint(
        environ, base_url=url, model=options.model, headers=options.headers, timeout=options.timeout
    )
    is_file = urlsplit(url).path.endswith((".jinja", ".jinja2", ".j2", ".json"))
    return _recorded(endpoint, options, _fetch_file if is_file else _fetch_from_server)


class _ServerRoutes:
    """A server's own routes. A refused key or an outage stops the search, since it would hide the template."""

    def __init__(self, session: Session) -> None:
        self._session = session
        self._root = _API_PATH.sub("", urlsplit(session.endpoint.base_url).path, count=1)
        self.model = session.endpoint.model

    async def fetch(self, route: str, body: dict[str, Any] | None = None) -> Any:
        return json_body(await _fetch(self._session, self._root + route, body))


async def _fetch_from_server(session: Session) -> ChatTemplate:
    """The server is not known yet, so each known server's route is tried."""
    source, routes = mask_url(session.endpoint.base_url), _ServerRoutes(session)
    servers = sorted(SERVERS.values(), key=lambda server: not server.is_found_by_route)
    for server in servers:
        if config := await server.chat_template(routes):
            return ChatTemplate.of_config(config, source, server.name)
    publishing = " ".join(server.template_publishing for server in servers if server.template_publishing)
    raise BadInput(
        f"{source} does not publish its chat template",
        f"{publishing} For another server, give the model's folder or its Hugging Face id.",
    )


def _recorded(
    endpoint: Endpoint, options: FetchOptions, fetch: Callable[[Session], Awaitable[ChatTemplate]]
) -> ChatTemplate:
    session = Session(endpoint, RunStore(options.runs).create("template"), Rules())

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


async def _fetch(session: Session, path: str, request: Any = None) -> Exchange:
    exchange = await session.fetch(path, session.run.next_folder(), CHAT, request)
    if ending := check_ending(exchange):
        raise cannot_test(ending.code if ending.untested else "UNAVAILABLE", ending.message)
    if exchange.status in (401, 403):
        fix = "Set IQPROBE_BASE_URL to this server beside IQPROBE_API_KEY, or pass the key with --header."
        raise cannot_test("AUTH_FAILED", f"{exchange.url} answered HTTP {exchange.status}", fix)
    if exchange.status in (429, 502, 503, 504):
        raise cannot_test("UNAVAILABLE", f"{exchange.url} answered HTTP {exchange.status}")
    return exchange


async def _fetch_text(session: Session, path: str) -> str | None:
    """None if there is no such file. A redirect is followed only within the origin, and without credentials."""
    endpoint = session.endpoint
    try:
        for _ in range(_REDIRECTS + 1):
            exchange = await _fetch(session, path)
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
