"""The library's functions, each beside a peer in this process. Both sides start from the same bytes."""

import json
import logging
import warnings
from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from itertools import compress
from pathlib import Path
from typing import Any

import iqprobe
from benchmarks import inputs
from benchmarks.measure import Figure, NoInput, best_cpu, faster
from iqprobe.dialects.table import DIALECTS
from iqprobe.servers.sglang import Sglang

_SGLANG_PARSERS = {
    family: parsers.tool for name, parsers in Sglang.parsers.items() for family in DIALECTS[name].families
}


def check(_: Path) -> Iterator[Figure]:
    from openai._models import construct_type
    from openai._streaming import SSEDecoder
    from openai.lib.streaming.chat import ChatCompletionStreamState
    from openai.types.chat import ChatCompletionChunk

    request = inputs.request() | {"stream": True}

    def peer(body: bytes) -> Any:
        state: Any = ChatCompletionStreamState()
        for event in SSEDecoder().iter_bytes(iter([body])):
            if event.data != "[DONE]":
                state.handle_chunk(construct_type(type_=ChatCompletionChunk, value=event.json()))
        return state.get_final_completion().choices[0].message

    times = {}
    for shape, body in inputs.stream_shapes(10_000).items():
        result, message = iqprobe.check(body, request), peer(body)
        arguments = [json.loads(call.function.arguments) for call in message.tool_calls or ()]
        assert result.ok and (result.text, [call.args for call in result.calls]) == (message.content, arguments)
        times[shape] = best_cpu(partial(iqprobe.check, body, request), partial(peer, body), rounds=3)
    yield _worst("`check`, 10,000-event stream", times, "openai's accumulator", 15)


def diff(_: Path) -> Iterator[Figure]:
    from deepdiff import DeepDiff

    def ours(a: bytes, b: bytes) -> int:
        return len(iqprobe.diff(a, b, values=True).changes)

    def peer(a: bytes, b: bytes) -> int:
        return len(DeepDiff(json.loads(a), json.loads(b))["values_changed"])

    times = {}
    for shape, pair in inputs.reply_pairs(10**6).items():
        assert ours(*pair) == peer(*pair)
        times[shape] = best_cpu(partial(ours, *pair), partial(peer, *pair), rounds=3)
    yield _worst("`diff --values`, two 1 MB replies", times, "DeepDiff", 75)


def _worst(work: str, times: dict[str, list[float]], peer: str, target: float) -> Figure:
    shape = min(times, key=lambda shape: times[shape][1] / times[shape][0])
    ours, theirs = times[shape]
    return faster(f"{work}, the worst of {len(times)} shapes ({shape})", ours, theirs, peer, target)


def parse_text(_: Path, cases_file: Path | None = None) -> Iterator[Figure]:
    if cases_file is None:
        raise NoInput("it needs --cases, a JSONL of model outputs")
    logging.disable()
    warnings.simplefilter("ignore")
    from llm_router_utils.sglang.srt.entrypoints.openai.protocol import Tool
    from llm_router_utils.sglang.srt.function_call.function_call_parser import FunctionCallParser

    cases = [json.loads(line) for line in cases_file.read_bytes().splitlines() if line]
    cases = [case for case in cases if case["family"] in _SGLANG_PARSERS and case.get("kind") in (None, "well-formed")]
    told = [([Tool(**tool) for tool in _tools_of(case)], _SGLANG_PARSERS[case["family"]]) for case in cases]
    # A few texts make a pattern of the peer's backtrack for most of a second, which would drown all the rest.
    quick = [
        best_cpu(partial(_read, FunctionCallParser(*s), c["text"]), rounds=2)[0] < 0.01
        for s, c in zip(told, cases, strict=True)
    ]
    cases, told = list(compress(cases, quick)), list(compress(told, quick))
    built = [FunctionCallParser(*settings) for settings in told]

    def ours() -> list[Any]:
        results = (iqprobe.parse_text(case["text"], case.get("tools")) for case in cases)
        return [[{"name": call.name, "args": call.args} for call in result.calls] for result in results]

    def peer() -> list[Any]:
        return [_read(FunctionCallParser(*settings), case["text"]) for settings, case in zip(told, cases, strict=True)]

    def peer_built() -> list[Any]:
        return [_read(parser, case["text"]) for parser, case in zip(built, cases, strict=True)]

    right = [sum(got == case["calls"] for got, case in zip(side(), cases, strict=True)) for side in (ours, peer)]
    mine, theirs, theirs_built = (seconds / len(cases) for seconds in best_cpu(ours, peer, peer_built, rounds=15))
    work = f"`parse_text`, a case of {len(cases)} ({right[0]} right, {quick.count(False)} left out)"
    yield faster(work, mine, theirs, f"SGLang ({right[1]} right)", 2)
    yield faster("the same, its parsers built beforehand", mine, theirs_built, "SGLang", None)


def _read(parser: Any, text: str) -> Any:
    with suppress(Exception):  # a case that it fails on counts as not read
        return [{"name": c.name, "args": json.loads(c.parameters)} for c in parser.parse_non_stream(text)[1]]


def _tools_of(case: inputs.Json) -> list[inputs.Json]:
    """SGLang reads no call to a tool that it was not given."""
    bare = [{"type": "function", "function": {"name": call["name"], "parameters": {}}} for call in case["calls"]]
    return case.get("tools") or bare
