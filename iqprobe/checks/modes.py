"""Compare the streamed and the unstreamed reply to one request, before the model is blamed for either."""

from iqprobe.checks.case import Rules
from iqprobe.checks.finish import finish
from iqprobe.core.code import Level
from iqprobe.core.finding import Finding
from iqprobe.core.jsontext import clip, dump_json
from iqprobe.core.result import Call, Result

_FIXES = {
    "streamed": 'Turn streaming off ("stream": false) until the streaming parser is fixed, or bypass any gateway.',
    "unstreamed": "Stream the request, or bypass any gateway.",
}
_CHANCE = "A model's answers vary, so check that this repeats. Then report both replies to the server's maintainers."


def compare_modes(unstreamed: Result, streamed: Result, rules: Rules) -> Result | None:
    """If only one of the replies has sound calls, add STREAM_DIVERGES to the other one, and return that one.

    Calls that are sound in both replies may differ, because the model writes each reply anew.
    """
    if not (unstreamed.tested and streamed.tested):
        return None
    if _has_sound_calls(unstreamed) and _is_worse(streamed, unstreamed):
        faulty, mode = streamed, "streamed"
    elif _has_sound_calls(streamed) and _is_worse(unstreamed, streamed):
        faulty, mode = unstreamed, "unstreamed"
    else:
        return None
    message = f"unstreamed, the request gives {_describe(unstreamed)}; streamed, it gives {_describe(streamed)}"
    level: Level = "warning" if _has_sound_calls(faulty) else "error"
    finding = Finding("STREAM_DIVERGES", message, level=level, fix=f"{_FIXES[mode]} {_CHANCE}")
    for symptom in faulty.findings:
        if finding.explains(symptom) and symptom.layer == "model":
            symptom.layer = finding.layer
    faulty.findings = finish([finding, *faulty.findings], rules)
    return faulty


def _has_sound_calls(result: Result) -> bool:
    return result.ok and bool(result.calls)


def _is_worse(result: Result, sound: Result) -> bool:
    """A refusal is left as it is, since the server's own words explain it better."""
    if result.reply.error and not result.reply.has_message:
        return False
    if not result.ok or len(result.calls) < len(sound.calls):
        return True
    return any(_lacks_arguments(call, whole) for call, whole in zip(result.calls, sound.calls, strict=False))


def _lacks_arguments(call: Call, whole: Call) -> bool:
    return call.name == whole.name and call.args.keys() < whole.args.keys()


def _describe(result: Result) -> str:
    if result.calls and not any(call.dialect for call in result.calls):
        return clip(", ".join(f"{call.name}({dump_json(call.args)})" for call in result.calls), 160)
    return "no usable call"
