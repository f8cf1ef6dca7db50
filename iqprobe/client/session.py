"""A conversation with one endpoint: every request recorded, judged and counted."""

import asyncio
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from types import TracebackType
from typing import Any, NamedTuple, Self

from iqprobe.checks.advice import FixContext
from iqprobe.checks.case import Rules
from iqprobe.checks.finish import finish
from iqprobe.checks.judge import judge
from iqprobe.client.adjustments import Adjustments
from iqprobe.client.endpoint import Endpoint
from iqprobe.client.recorder import Recorder
from iqprobe.client.retries import Pace, retry_delay
from iqprobe.core.errors import BadInput, OverLimit
from iqprobe.core.exchange import Exchange
from iqprobe.core.finding import Finding
from iqprobe.core.jsontext import clip, encode_json, parse_json
from iqprobe.core.paths import as_text
from iqprobe.core.result import Result, SeenGateway
from iqprobe.inputs.payload import Payload
from iqprobe.servers.gateways.known import recognise_gateway
from iqprobe.servers.known import recognise_server
from iqprobe.store.recording import write_assembled
from iqprobe.store.runs import Run, promote, set_aside, side_folder
from iqprobe.wire.protocol import Protocol
from iqprobe.wire.protocols import CHAT, PROTOCOLS

_MAX_ADJUSTMENTS = 6  # of one request
_SHORTEST_TIMEOUT = 0.1
# Some servers of a protocol want the key in another header than the protocol says.
_OTHER_KEY_HEADERS = {"x-api-key": "Authorization"}
# By code, the option that applies its fix. A command that only reads traffic has none of these.
OPTION_HINTS = {
    "UNKNOWN_MODEL": "Pass it with --model.",
    "TIMED_OUT": "--timeout sets how long iqprobe waits.",
    "WRONG_PROTOCOL": "--protocol chooses the route.",
}


class BudgetSpent(OverLimit):
    pass


class _NoModel(Exception):
    def __init__(self, result: Result) -> None:
        self.result = result


class _Question(NamedTuple):
    payload: Payload
    protocol: Protocol
    model: str | None
    key_header: str | None = None  # in place of the endpoint's


class Session:
    """Several requests may be in flight at once. They share the budget, and what is learned about the server."""

    def __init__(self, endpoint: Endpoint, run: Run, rules: Rules, max_requests: int | None = None) -> None:
        self.endpoint, self.run, self.rules, self.max_requests = endpoint, run, rules, max_requests
        self.server = endpoint.server
        self.server_version: str | None = None
        self.gateway: SeenGateway | None = None
        self.requests = self.prompt_tokens = self.completion_tokens = 0
        self.pace: Pace | None = None
        self.model_list: Any = None  # the body of the models route, once fetched
        self.context_length: int | None = None  # if it is set, the token limits of built-in requests are fitted to it
        self._recorder = Recorder(endpoint)
        self._roots: dict[str, list[str]] = {}
        self._models: list[str] | None = None
        self._listing = asyncio.Lock()
        self._adjustments = Adjustments()
        self._key_headers: dict[str, str] = {}  # by protocol, where the server took the key in its other header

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
        context_length = self._known_adjustments().context_length
        context = FixContext(self.server, url=self.endpoint.base_url, context_length=context_length)
        return finish(findings, self.rules, context, self.gateway)

    def protocol_for(self, payload: Payload) -> Protocol:
        """The protocol that the user chose, or else the one that the request is written in."""
        name = self.endpoint.protocol or payload.protocol or CHAT.name
        # The chat route takes extra fields, so a request that only looks like another protocol's may go there as it is.
        may_be_chat = name == CHAT.name and payload.protocol_is_inferred and CHAT.prompt_key in payload.request
        if payload.protocol not in (None, name) and not may_be_chat:
            raise BadInput(
                f"the request is in the {payload.protocol} protocol, and can't be sent as {name}",
                f"Pass --protocol {payload.protocol}, or give a chat-style request, which iqprobe can convert.",
            )
        return PROTOCOLS[name]

    def adjusted(self, payload: Payload) -> dict[str, Any]:
        """The payload's request, with the changes that this server is known to need if it is a built-in one."""
        return self._known_adjustments().apply(payload)

    def roots(self, protocol: Protocol) -> list[str]:
        """The paths that the API may be under. Only one is left once a request has got through."""
        if protocol.name not in self._roots:
            self._roots[protocol.name] = self.endpoint.roots(protocol)
        return self._roots[protocol.name]

    async def ask(self, payload: Payload, folder: Path, *, retry_busy: bool = True) -> Result:
        """Send one chat request. `folder` ends up with the exchange that was judged, and any earlier tries beside it.

        Without `retry_busy`, a reply that says that the server is busy is returned at once.
        """
        protocol = self.protocol_for(payload)
        try:
            model = await self._choose_model(payload, protocol, folder)
        except _NoModel as missing:
            result = missing.result
        else:
            result = await self._ask_until_answered(_Question(payload, protocol, model), folder, retry_busy)
            await self._name_the_models(result, protocol, folder)
        for finding in result.findings:
            if finding.code in OPTION_HINTS and not finding.own_fix:
                finding.own_fix = f"{finding.fix} {OPTION_HINTS[finding.code]}"
        result.source = result.run = folder.as_posix()
        return result

    async def fetch(self, path: str, folder: Path, protocol: Protocol, request: Any = None) -> Exchange:
        """Record a request to another route of the server: a GET, or a POST if there is a body."""
        exchange = Exchange(b"", request)
        await self._send(path, protocol, exchange, folder, self.endpoint.timeout)
        return exchange

    async def list_models(self, protocol: Protocol, folder: Path) -> list[str]:
        """The models that the server lists. It is asked only once, unless it could not be reached."""
        await self._fetch_models(protocol, folder)
        return self._models or []

    async def _send(
        self,
        path: str,
        protocol: Protocol,
        exchange: Exchange,
        folder: Path,
        timeout: float,
        key_header: str | None = None,
    ) -> None:
        """Every request goes through here, and is sent exactly once."""
        if not self.has_budget:
            raise self.budget_spent()
        self.requests += 1
        if self.pace:
            await self.pace.wait()
        body = b"" if exchange.request is None else encode_json(exchange.request)
        headers = self.endpoint.request_headers(protocol, key_header or self._key_headers.get(protocol.name))
        await self._recorder.send(self.endpoint.url(path), headers, body, exchange, folder, timeout)

    async def _ask_until_answered(self, question: _Question, folder: Path, retry_busy: bool) -> Result:
        """Send again while the server is busy, or refuses an option that iqprobe chose. One timeout covers it all."""
        payload, timeout = question.payload, self.endpoint.timeout
        adjustments = Adjustments()
        times_busy = times_adjusted = 0
        while True:
            adjustments = adjustments.merged(self._known_adjustments())
            result = await self._ask_at_each_root(question, adjustments.apply(payload), folder, timeout)
            result.retries = times_busy + times_adjusted
            if times_adjusted and result.reply.has_message and not result.reply.error:
                # Only a change that helped is kept, since a refusal may name an option that was not its cause.
                self._adjustments = self._adjustments.merged(adjustments)
            # Waiting for a turn under --rate is not the server's time, so it is not taken off.
            timeout -= (result.exchange and result.exchange.seconds) or 0
            adjusted = adjustments.after(result, payload) if times_adjusted < _MAX_ADJUSTMENTS else None
            if adjusted:
                adjustments, times_adjusted = adjusted, times_adjusted + 1
            else:
                delay = retry_delay(result, times_busy) if retry_busy and self.has_budget else None
                if delay is None or delay >= timeout:
                    return result
                await asyncio.sleep(delay)
                timeout, times_busy = timeout - delay, times_busy + 1
            if not self.has_budget:
                if adjusted:  # the refusal was of iqprobe's own choice, so it must not stand as the server's fault
                    result.findings = self.finish([self.budget_spent().finding()])
                return result
            set_aside(folder)
            timeout = round(max(timeout, _SHORTEST_TIMEOUT), 1)

    def _known_adjustments(self) -> Adjustments:
        return self._adjustments.merged(Adjustments(context_length=self.context_length))

    async def _ask_at_each_root(
        self, question: _Question, request: dict[str, Any], folder: Path, timeout: float
    ) -> Result:
        """Try the second root if the first is a wrong path, and remember the one where the API answered."""
        root, *other_roots = self.roots(question.protocol)
        result = await self._ask_with_each_key_header(question, request, root, folder, timeout)
        if other_roots and _has_code(result, "WRONG_PATH") and self.has_budget:
            side = side_folder(folder)
            second = await self._ask_with_each_key_header(question, request, other_roots[0], side, timeout)
            if _is_from_the_api(second) or _has_code(second, "UNAVAILABLE"):
                promote(side)
                result, root = second, other_roots[0]
        if _is_from_the_api(result) and not _has_code(result, "UNAVAILABLE"):
            self._roots[question.protocol.name] = [root]
        return result

    async def _ask_with_each_key_header(
        self, question: _Question, request: dict[str, Any], root: str, folder: Path, timeout: float
    ) -> Result:
        """If the key is refused in both headers, the first refusal stands."""
        other = self._other_key_header(question.protocol)
        result = await self._ask_once(question, request, root, folder, timeout)
        if other and _is_unauthorised(result.exchange) and self.has_budget:
            side = side_folder(folder)
            second = await self._ask_once(question._replace(key_header=other), request, root, side, timeout)
            if not _is_unauthorised(second.exchange):
                promote(side)
                result, self._key_headers[question.protocol.name] = second, other
        return result

    def _other_key_header(self, protocol: Protocol) -> str | None:
        """The header to try if the key is refused, unless the user or an earlier reply has settled that."""
        is_open = self.endpoint.key and not (self.endpoint.key_header or self._key_headers.get(protocol.name))
        return _OTHER_KEY_HEADERS.get(protocol.key_header) if is_open else None

    async def _ask_once(
        self, question: _Question, request: dict[str, Any], root: str, folder: Path, timeout: float
    ) -> Result:
        payload, protocol, model, key_header = question
        stream = request["stream"] is True if "stream" in request else payload.stream
        if payload.protocol is None:
            request = protocol.build(request)
        if model:
            request = protocol.with_model(request, model)
        if protocol.stream_in_body and "stream" not in request:
            stream = bool(protocol.asked({}).stream)  # the protocol's default
        exchange = Exchange(b"", request, model=model, stream=stream, protocol=protocol.name, server=self.server)
        exchange.expect, exchange.expect_text = payload.expect, payload.expect_text
        await self._send(root + protocol.route(model or "", stream), protocol, exchange, folder, timeout, key_header)
        result = judge(exchange, self.rules)
        if result.stream and result.reply.document:
            write_assembled(folder, result.reply.document)
        self.server = self.server or result.server
        if result.gateway and not (self.gateway and self.gateway.model):  # an error may leave the model out
            self.gateway = result.gateway
        self.prompt_tokens += result.reply.prompt_tokens or 0
        self.completion_tokens += result.reply.completion_tokens or 0
        return result

    async def _choose_model(self, payload: Payload, protocol: Protocol, folder: Path) -> str | None:
        """None if the server lists no models. Some servers need none, and the others will say that they do."""
        own = payload.model or as_text(payload.request.get("model"))
        configured = self.endpoint.model or protocol.routed_model(self.endpoint.base_url)
        if model := (own if payload.model_is_fixed else configured or own):
            return model
        if unanswered := await self._fetch_models(protocol, folder):
            side, result = unanswered
            promote(side)
            raise _NoModel(result)
        models = self._models or []
        if len(models) > 1:
            message = f"no model was chosen, and the server has several: {_listed(models)}"
        elif not models and not protocol.stream_in_body:
            message = "no model was chosen, the server lists none, and this protocol needs one in the URL"
        else:
            return models[0] if models else None
        raise _NoModel(Result(self.finish([Finding("UNKNOWN_MODEL", message)]), server=self.server))

    async def _fetch_models(self, protocol: Protocol, folder: Path) -> tuple[Path, Result] | None:
        """If the server could not be reached, give the folder and the result of that request."""
        async with self._listing:
            if self._models is not None:
                return None
            for root in self.roots(protocol):
                side, exchange = await self._fetch_when_free(root + protocol.models_route, folder, protocol)
                if exchange.ending in ("connect_failed", "timed_out"):
                    return side, judge(exchange, self.rules)
                self.model_list = json_body(exchange)
                self.server = self.server or recognise_server(self.model_list, exchange.headers, exchange.url)
                self.gateway = self.gateway or recognise_gateway(self.model_list, exchange.headers, exchange.url)
                if exchange.status != 404:
                    break
            self._models = protocol.listed_models(self.model_list)
            return None

    async def _fetch_when_free(self, path: str, folder: Path, protocol: Protocol) -> tuple[Path, Exchange]:
        """A GET that is repeated while the server is busy. Each try is recorded beside the request in `folder`."""
        times_busy = 0
        while True:
            side = side_folder(folder)
            other, exchange = self._other_key_header(protocol), await self.fetch(path, side, protocol)
            if other and _is_unauthorised(exchange) and self.has_budget:
                side, exchange = side_folder(folder), Exchange(b"", None)
                await self._send(path, protocol, exchange, side, self.endpoint.timeout, other)
                if exchange.status == 200:
                    self._key_headers[protocol.name] = other
            delay = None if exchange.status == 200 else retry_delay(judge(exchange, self.rules), times_busy)
            if delay is None or delay >= self.endpoint.timeout or not self.has_budget:
                return side, exchange
            await asyncio.sleep(delay)
            times_busy += 1

    async def _name_the_models(self, result: Result, protocol: Protocol, folder: Path) -> None:
        if result.lead and result.lead.code == "UNKNOWN_MODEL" and self.has_budget:
            with suppress(BudgetSpent):
                if models := await self.list_models(protocol, folder):
                    result.lead.message += f"; the server lists: {_listed(models)}"


def json_body(exchange: Exchange) -> Any:
    """The body of a successful JSON reply, or None."""
    try:
        return parse_json(exchange.body.decode()) if exchange.status == 200 else None
    except (ValueError, OverLimit):
        return None


def _listed(models: list[str]) -> str:
    return clip(", ".join(models), 600)


def _has_code(result: Result, code: str) -> bool:
    return any(finding.code == code for finding in result.findings)


def _is_unauthorised(exchange: Exchange | None) -> bool:
    return exchange is not None and exchange.status == 401


def _is_from_the_api(result: Result) -> bool:
    return result.reply.document is not None and not _has_code(result, "WRONG_PATH")
