"""Replies as they are quoted in evidence."""

from iqprobe.core.jsontext import clip, dump_json
from iqprobe.core.result import Result


def quoted_text(result: Result, width: int = 90) -> str:
    return f'"{clip(" ".join((result.reply.text or "").split()), width)}"'


def listed_calls(result: Result) -> str:
    return ", ".join(f"{call.name} {clip(dump_json(call.args), 60)}" for call in result.calls) or "no call"
