"""A conversation with one endpoint: every request recorded, judged and counted."""

import asyncio
from collections.abc import Iterable
from pathlib import Path
from types import TracebackType
from typing import Any, Self

from iqprobe.checks.advice import FixContext
from iqprobe.checks.case import Rules
from iqprobe.checks.finish import finish
from iqprobe.checks.judge import judge
from iqprobe.client.endpoint import Endpoint
from iqprobe.client.recorder import Recorder
from iqprobe.client.retries import Pace, refused_option, retry_delay, without_refused
from iqprobe.core.errors import BadInput, OverLimit
from iqprobe.core.exchange import Exchange
from iqprobe.core.finding import Finding
from iqprobe.core.jsontext import clip, encode_json, parse_json
from iqprobe.core.paths import as_text
from iqprobe.core.result import Result
from iqprobe.inputs.payload import Payload
from iqprobe.servers.known import recognise_server
from iqprobe.store.recording import is_recording, write_assembled
from iqprobe.store.runs import Run, promote, set_aside, side_folder
from iqprobe.wire.protocol import Protocol
from iqprobe.wire.protocols import CHAT, PROTOCOLS


class BudgetSpent(OverLimit):
    pass


class _NoModel(Exception):
    def __init__(self, result: Result) -> None:
        self.result = result


class Session:
    def __init__(self, endpoint: Endpoint, run: Run, rules: Rules, max_requests: int | None = None) -> None:
        self.endpoint, self.run, self.rules, self.max_requests = endpoint, run, rules, max_requests
        self.server = endpoint.server
        self.requests = self.prompt_tokens = self.completion_tokens = 0
        self.pace: Pace | None = None
        self.model_list: Any = None  # the body of the models route, once fetched
        self._recorder = Recorder(endpoint)
        self._roots: dict[str, list[str]] = {}
        self._models: list[str] | None = None
        self._listing = asyncio.Lock()
        self.refused: set[str] = set()
        self._has_streamed = False

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, kind: object, error: object, traceback: TracebackType | None) -> None:
        await self._recorder.close()

    @property
    def has_budget(self) -> bool:
        return self.max_requests is None or self.requests < self.max_requests

    def budget_spent(self) -> BudgetSpent:
        return BudgetSpent(f"--max-requests {self.max_requests} is used up", "Raise --max-requests.")

    def finish(self, findings: Iterable[Finding]) -> list[Finding]:
        """Finish findings that are about this endpoint, and not about a single exchange."""
        return finish(findings, self.rules, FixContext(self.server, url=self.endpoint.base_url))

    def protocol_for(self, payload: Payload) -> Protocol:
        name = self.endpoint.protocol or payload.protocol or CHAT.name
        if payload.protocol not in (None, name):
            raise BadInput(f"the stored request is in the {payload.protocol} protocol, and can't be sent as {name}")
        return PROTOCOLS[name]

    def roots(self, protocol: Protocol) -> list[str]:
        """The paths that the API may be under. Only one is left once a request has got through."""
        if protocol.name not in self._roots:
            self._roots[protocol.name] = self.endpoint.roots(protocol)
        return self._roots[protocol.name]

    async def ask(self, payload: Payload, folder: Path) -> Result:
        """Send one chat request. `folder` ends up with the exchange that was judged, and the others beside it."""
        protocol = self.protocol_for(payload)
        try:
            model = await self._choose_model(payload, protocol, folder)
        except _NoModel as missing:
            result = missing.result
        else:
            result = await self._ask_until_answered(payload, protocol, model, folder)
            await self._name_the_models(result, protocol, folder)
        result.source = result.run = folder.as_posix()
        return result

    async def fetch(self, path: str, folder: Path, protocol: Protocol, request: Any = None) -> Exchange:
        """Record a request to another route of the server: a GET, or a POST if there is a body."""
        exchange = Exchange(b"", request)
        await self._send(path, protocol, exchange, folder, self.endpoint.timeout)
        return exchange

    async def _send(self, path: str, protocol: Protocol, exchange: Exchange, folder: Path, timeout: float) -> None:
        if not self.has_budget:
            raise self.budget_spent()
        self.requests += 1
        if self.pace:
            await self.pace.wait()
        body = b"" if exchange.request is None else encode_json(exchange.request)
        headers = self.endpoint.request_headers(protocol)
        await self._recorder.send(self.endpoint.url(path), headers, body, exchange, folder, timeout)
        # llama.cpp closes a kept connection just after a stream, unread, so the next request may need a new one.
        if self._has_streamed and exchange.ending == "connect_failed" and (exchange.seconds or 0) < min(timeout / 2, 1):
            exchange.detail = ""
            await self._recorder.send(self.endpoint.url(path), headers, body, exchange, folder, timeout)
        self._has_streamed |= bool(exchange.stream) and exchange.ending == "complete"

    async def _ask_until_answered(
        self, payload: Payload, protocol: Protocol, model: str | None, folder: Path
    ) -> Result:
        timeout, retries, repeats = self.endpoint.timeout, 0, 0
        while True:
            request = without_refused(payload.request, self.refused) if payload.built_in else payload.request
            root, *other_roots = self.roots(protocol)
            result = await self._ask_once(payload, request, protocol, model, root, folder, timeout)
            if other_roots and _is_wrong_path(result) and self.has_budget:
                side = side_folder(folder)
                second = await self._ask_once(payload, request, protocol, model, other_roots[0], side, timeout)
                if second.reply.document is not None and not _is_wrong_path(second):
                    promote(side)
                    result, root = second, other_roots[0]
            self._roots[protocol.name] = [root]
            result.retries = repeats
            if payload.built_in and (option := refused_option(result, request)):
                self.refused.add(option)
                delay: float | None = 0
            else:
                delay, retries = retry_delay(result, retries), retries + 1
            # Waiting for a turn under --rate is not the server's time, so it is not taken off.
            timeout -= (result.exchange and result.exchange.seconds) or 0
            if delay is None or not self.has_budget or delay >= timeout:
                return result
            await asyncio.sleep(delay)
            if not self.has_budget:  # others spent it meanwhile
                return result
            set_aside(folder)
            timeout, repeats = round(max(timeout - delay, 0.1), 1), repeats + 1

    async def _ask_once(
        self,
        payload: Payload,
        request: dict[str, Any],
        protocol: Protocol,
        model: str | None,
        root: str,
        folder: Path,
        timeout: float,
    ) -> Result:
        stream = request["stream"] is True if "stream" in request else payload.stream
        request = request if payload.protocol else protocol.build(request)
        request = protocol.with_model(request, model) if model else request
        exchange = Exchange(b"", request, model=model, stream=stream, protocol=protocol.name, server=self.server)
        exchange.expect, exchange.expect_text = payload.expect, payload.expect_text
        await self._send(root + protocol.route(model or "", stream), protocol, exchange, folder, timeout)
        result = judge(exchange, self.rules)
        if result.stream and result.reply.document:
            write_assembled(folder, result.reply.document)
        self.server = self.server or result.server
        self.prompt_tokens += result.reply.prompt_tokens or 0
        self.completion_tokens += result.reply.completion_tokens or 0
        return result

    async def _choose_model(self, payload: Payload, protocol: Protocol, folder: Path) -> str | None:
        """None if the server has no list: some need no model, and the others' refusal says so."""
        own = payload.model or as_text(payload.request.get("model"))
        configured = self.endpoint.model or protocol.routed_model(self.endpoint.base_url)
        if model := (own if payload.model_is_fixed else configured or own):
            return model
        models = await self.list_models(protocol, folder)
        if len(models) > 1:
            message = f"no model was chosen, and the server has several: {clip(', '.join(models), 600)}"
            raise _NoModel(Result([Finding("UNKNOWN_MODEL", message)], server=self.server))
        if not models and not protocol.stream_in_body:
            message = "no model was chosen, the server lists none, and this protocol needs one in the URL"
            raise _NoModel(Result([Finding("UNKNOWN_MODEL", message)], server=self.server))
        return models[0] if models else None

    async def list_models(self, protocol: Protocol, folder: Path) -> list[str]:
        async with self._listing:
            for root in self.roots(protocol) if self._models is None else ():
                side = side_folder(folder)
                exchange = await self.fetch(root + protocol.models_route, side, protocol)
                if exchange.ending in ("connect_failed", "timed_out") and not is_recording(folder):
                    promote(side)
                    raise _NoModel(judge(exchange, self.rules))
                self.model_list = json_body(exchange)
                self.server = self.server or recognise_server(self.model_list, exchange.headers, exchange.url)
                self._models = protocol.listed_models(self.model_list)
                if exchange.status != 404:
                    break
            return self._models or []

    async def _name_the_models(self, result: Result, protocol: Protocol, folder: Path) -> None:
        if result.lead and result.lead.code == "UNKNOWN_MODEL" and self.has_budget:
            models = await self.list_models(protocol, folder)
            result.lead.message += f"; the server lists: {clip(', '.join(models), 600)}" if models else ""


def json_body(exchange: Exchange) -> Any:
    """The body of a successful JSON reply, or None."""
    try:
        return parse_json(exchange.body.decode()) if exchange.status == 200 else None
    except (ValueError, OverLimit):
        return None


def _is_wrong_path(result: Result) -> bool:
    return any(finding.code == "WRONG_PATH" for finding in result.findings)
