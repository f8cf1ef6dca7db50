"""What to send: a built-in request, a file, or a stored one, with the user's overrides."""

import re
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, NamedTuple

from iqprobe.core.errors import BadInput
from iqprobe.core.exchange import BARE_BODY, Exchange, Expect, MaskedValue
from iqprobe.core.jsontext import parse_json
from iqprobe.core.paths import as_text, dig, format_path
from iqprobe.inputs.find import load_entry, only_entry
from iqprobe.inputs.readers.reader import InputFile
from iqprobe.store.failures import Failure, is_failure, load_failure, read_failure
from iqprobe.store.files import read_json
from iqprobe.store.masking import SHORTEST_MASK, protect_request
from iqprobe.wire.protocol import Protocol
from iqprobe.wire.protocols import CHAT, PROTOCOLS, protocol_of_request

# Room for a short thought before the answer. A model that needs more is asked again with the larger limit.
FIRST_LIMIT = 1024
THINKING_LIMIT = 8192

_PATH_STEP = re.compile(r'\[(-?\d+)\]|\.?"([^"]*)"|\.?([^.\[\]"]+)')


@dataclass(slots=True)
class Payload:
    request: dict[str, Any]
    protocol: str | None = None  # set if the request is in that protocol's own form; else it is chat-style
    model: str | None = None  # used if none is configured
    model_is_fixed: bool = False  # used even if one is configured
    stream: bool = False  # for a protocol that does not say so in the body
    expect: Expect | None = None
    expect_text: str | None = None
    built_in: bool = False  # iqprobe wrote it, and may adjust options that the server refuses
    user_fields: frozenset[str] = frozenset()  # fields that the user set, which are never adjusted
    protocol_is_inferred: bool = False  # from the request's shape, and not from a recording
    limit_is_fixed: bool = False  # the token limit keeps its value, under whichever name the server needs
    masked: tuple[MaskedValue, ...] = ()  # the secrets that a stored request lacks

    def require_unmasked(self) -> None:
        """Asterisks in place of a secret would make it another request, and its verdict would mislead."""
        paths = [value.path for value in self.masked if SHORTEST_MASK in as_text(dig(self.request, *value.path))]
        if paths:
            raise BadInput(
                f"the stored request can't be sent, because a secret is masked in {', '.join(map(format_path, paths))}",
                "Give each value with `iqprobe tool-probe --set PATH=VALUE`, or put the whole request in a file.",
            )

    def set_tools(self, tools: Any) -> None:
        """A request in a protocol's own form is not converted when it is sent, so its new tools are converted now."""
        if self.protocol:
            tools = PROTOCOLS[self.protocol].build({"messages": [], "tools": tools}).get("tools", tools)
        self.request["tools"] = tools

    def set_stream(self, stream: bool) -> None:
        self.stream = stream
        if self.protocol is None or PROTOCOLS[self.protocol].stream_in_body:
            self.request["stream"] = stream
        if not stream:
            self.request.pop("stream_options", None)  # refused without a stream


class Overrides(NamedTuple):
    """What the user's options change in a payload."""

    settings: tuple[str, ...] = ()
    tools: Any = None
    expect: Expect | None = None
    stream: bool | None = None

    def apply(self, written: Payload) -> Payload:
        payload = replace(written, request=dict(written.request), expect=self.expect or written.expect)
        if self.tools is not None:
            payload.set_tools(self.tools)
        if self.stream is not None:
            payload.set_stream(self.stream)
        for setting in self.settings:
            apply_setting(payload, setting)
        payload.require_unmasked()
        return payload


def built_in(prompt: str, *, stream: bool = False, **fields: Any) -> Payload:
    request = {"messages": [{"role": "user", "content": prompt}], "max_tokens": FIRST_LIMIT, **fields, "stream": stream}
    if stream:
        request["stream_options"] = {"include_usage": True}
    return Payload(request, built_in=True)


def stored_payload(exchange: Exchange, source: object) -> Payload:
    protocol = PROTOCOLS.get(exchange.protocol or "", CHAT)
    if not isinstance(exchange.request, dict) or exchange.request.get(protocol.prompt_key) is None:
        raise BadInput(f"{source} holds no prompt, so there is no request to send")
    payload = Payload(exchange.request, _native_name(protocol), exchange.model, stream=bool(exchange.stream))
    payload.expect, payload.expect_text = exchange.expect, exchange.expect_text
    payload.masked = tuple(exchange.masked)
    return payload


def load_payload(path: Path) -> Payload:
    """A request's JSON body, or the request in any kind of file that holds one exchange."""
    file = InputFile(path)
    entry = only_entry(file)
    if entry.origin is None:
        payload = stored_payload(load_entry(entry), path)
    elif entry.origin == BARE_BODY:
        payload = read_payload(file.json, path)
    else:
        exchange = _with_request(load_entry(entry), path)
        payload = stored_payload(exchange, path) if exchange.protocol else read_payload(exchange.request, path)
    protect_request(payload.request)
    return payload


def load_as_failure(path: Path) -> Failure:
    """A failure file, or any other file that holds a request. Its fault is the first error that its reply shows."""
    entry = only_entry(InputFile(path))
    if entry.origin in (None, BARE_BODY):
        return load_failure(path)
    exchange = _with_request(load_entry(entry), path)
    exchange.protocol = exchange.protocol or protocol_of_request(exchange.request).name
    exchange.model = exchange.model or as_text(exchange.request.get("model")) or None
    return Failure(path, exchange, code=None, edited=False, hand_typed=not entry.has_reply)


def _with_request(exchange: Exchange, path: Path) -> Exchange:
    if not isinstance(exchange.request, dict):
        raise BadInput(f"{path} holds a reply and no request", "Give a file that holds the request's JSON body.")
    return exchange


def read_payload(value: Any, path: Path) -> Payload:
    """A request in a protocol's own form is marked as such, so that it goes out unchanged on that protocol's route."""
    if is_failure(value):
        return stored_payload(read_failure(value, path).exchange, path)
    if not _has_prompt(value):
        from iqprobe.inputs.printed.records import request_in

        value = request_in(value)  # a line of a log or of a batch file
    if not _has_prompt(value):
        raise BadInput(f"{path} is not a request: it has no messages", "A payload is a chat request's JSON body.")
    native = _native_name(protocol_of_request(value))
    return Payload(value, native, as_text(value.get("model")) or None, protocol_is_inferred=True)


def _has_prompt(value: Any) -> bool:
    return isinstance(value, dict) and any(protocol.prompt_key in value for protocol in PROTOCOLS.values())


def _native_name(protocol: Protocol) -> str | None:
    return None if protocol is CHAT else protocol.name


def load_tools(path: Path) -> Any:
    """A tool list as written, from a file of its own or from inside a request or a failure."""
    value = read_json(path)
    protect_request(value)
    for inner in (("tools",), ("tool_schema",), ("result", "tools"), ("functions",)):
        if (tools := dig(value, *inner)) is not None:
            return tools
    if isinstance(value, dict) and value.keys() & {"name", "function", "functionDeclarations", "function_declarations"}:
        return [value]
    if not isinstance(value, list):
        raise BadInput(f"{path} holds no tools", "Give a list of tools, or a request that has one.")
    return value


def apply_setting(payload: Payload, setting: str) -> None:
    """Apply one PATH=VALUE. The value is JSON if it parses, else a string."""
    path, equals, text = setting.partition("=")
    steps = list(_PATH_STEP.finditer(path))
    if not equals or not steps or "".join(step[0] for step in steps) != path:
        raise BadInput(f"--set {setting!r} is not PATH=VALUE", "Write it like --set 'messages[0].content=Hello'.")
    try:
        value = parse_json(text)
    except ValueError:
        value = text
    if path == "model":
        payload.model, payload.model_is_fixed = as_text(value) or text, True
    keys = [int(step[1]) if step[1] else step[2] or step[3] or "" for step in steps]
    payload.request = _with_value(payload.request, keys, value, setting)
    payload.user_fields |= {str(keys[0])}


def _with_value(parent: Any, keys: list[str | int], value: Any, setting: str) -> Any:
    if not keys:
        return value
    key, *rest = keys
    if parent is None:
        parent = [] if isinstance(key, int) else {}
    if isinstance(parent, dict) and isinstance(key, str):
        return {**parent, key: _with_value(parent.get(key), rest, value, setting)}
    if isinstance(parent, list) and re.fullmatch(r"-?\d+", str(key)) and -len(parent) <= int(key) <= len(parent):
        items = [*parent, None] if int(key) == len(parent) else list(parent)
        items[int(key)] = _with_value(items[int(key)], rest, value, setting)
        return items
    raise BadInput(f"--set {setting!r}: the payload has no place {key!r} there")
