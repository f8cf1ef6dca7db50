"""Judge what is already on disk."""

from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

from iqprobe.checks.case import Rules
from iqprobe.checks.judge import judge, judge_text
from iqprobe.core.errors import CannotTest
from iqprobe.core.exchange import Exchange, Expect
from iqprobe.core.result import Result
from iqprobe.inputs.find import Input, NotOneExchange, is_chat, load_exchange, path_of
from iqprobe.inputs.payload import load_payload, load_tools
from iqprobe.probes.stream_pairs import with_streams_compared
from iqprobe.probes.traffic import TrafficFollower
from iqprobe.store.files import STDIN, read_text
from iqprobe.store.masking import protect_exchange, protect_request


def load_request(path: Path) -> dict[str, Any]:
    """The request in a payload, a failure or a run. A tool list gives a request that has only tools."""
    try:
        return load_payload(path).request
    except CannotTest as error:
        if path.is_dir() or isinstance(error, NotOneExchange):
            raise
        return {"tools": load_tools(path)}


def untested(source: str | None, error: CannotTest) -> Result:
    return Result([error.finding()], source=source)


def check_inputs(
    inputs: Iterable[Input], rules: Rules, request: dict[str, Any] | None = None, expect: Expect | None = None
) -> Iterator[Result]:
    return with_streams_compared(_judge_each(inputs, rules, request, expect), rules)


def _judge_each(
    inputs: Iterable[Input], rules: Rules, request: dict[str, Any] | None, expect: Expect | None
) -> Iterator[Result]:
    follower = TrafficFollower(rules)
    for found in inputs:
        try:
            exchange = load_exchange(found)
        except CannotTest as error:
            origin = found.entry and found.entry.origin
            yield Result([error.finding()], source=found.source, origin=origin and origin._replace(is_rebuilt=False))
            continue
        if not is_chat(exchange):
            continue
        if request is not None:
            _add_request(exchange, request)
        exchange.expect = expect or exchange.expect
        result = judge(exchange, rules)
        result.source = found.source
        result.run = found.source if found.path and found.path.is_dir() else None
        follower.follow(found, result)
        yield result


def check_texts(
    files: Iterable[Input], rules: Rules, request: dict[str, Any] | None = None, expect: Expect | None = None
) -> Iterator[Result]:
    """Judge files of raw model output."""
    tools = request.get("tools") if request else None
    for found in files:
        try:
            result = judge_text(_read_output(path_of(found)), tools, rules, expect)
        except CannotTest as error:
            result = untested(found.source, error)
        if result.exchange:
            protect_exchange(result.exchange)
        result.source = found.source
        yield result


def _read_output(path: Path) -> str:
    """If every line of a file ends in CRLF, Windows wrote those line ends and the model did not."""
    text = read_text(path)
    return text.replace("\r\n", "\n") if path != STDIN and text.count("\n") == text.count("\r\n") else text


def _add_request(exchange: Exchange, request: dict[str, Any]) -> None:
    """An exchange that has its own request takes only the tools."""
    protect_request(request)
    if isinstance(exchange.request, dict):
        exchange.request = exchange.request | {"tools": request.get("tools")}
    else:
        exchange.request, exchange.request_as_sent = request, False
