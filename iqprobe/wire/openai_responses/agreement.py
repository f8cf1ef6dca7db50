"""A Responses stream gives its output three times: as deltas, as finished items, and in its final event.

Codex reads the finished items, the OpenAI SDK reads the final event, and other clients join the deltas.
"""

from collections import Counter
from typing import Any

from iqprobe.core.jsontext import clip, json_or_none
from iqprobe.core.paths import as_dict, as_list, as_text, dig
from iqprobe.core.reply import Event
from iqprobe.wire.openai_responses.items import COMPLETED, DELTAS, ITEM_DONE, Item
from iqprobe.wire.protocol import join_text
from iqprobe.wire.stream_faults import SDK_RAISES, StreamFaults

_ARGUMENT_FIELDS = {"function_call": "arguments", "custom_tool_call": "input"}
_TEXT_DELTA = "response.output_text.delta"


def check_agreement(items: list[Item], completed: Event, faults: StreamFaults) -> None:
    """For a stream that ended with `response.completed`."""
    for item in items:
        if item.done:
            _check_deltas(item, faults)
        elif item.added:
            faults.malformed("open item", f"a {item.kind} item has no {ITEM_DONE}, so Codex never uses it", item.event)
    done = [item.fields for item in items if item.done]
    output = dig(completed.data, "response", "output")
    if output:
        final = [as_dict(fields) for fields in as_list(output)]
        if not all(final):
            faults.malformed("empty item", f"the output in {COMPLETED} has an entry that is not an item", completed)
        _check_final_output(done, final, completed, faults)
        _check_final_ids(done, final, completed, faults)
    elif done and output is not None:
        message = f"the output in {COMPLETED} is empty, so the OpenAI SDK's final response has none of the items"
        faults.refused("empty output", message, completed)


def _check_deltas(item: Item, faults: StreamFaults) -> None:
    for kind, fragments in item.deltas.items():
        joined = join_text(fragments)
        if not joined or DELTAS[kind].item_kind != item.kind:
            continue
        if item.kind in _ARGUMENT_FIELDS:
            field = _ARGUMENT_FIELDS[item.kind]
            whole, opening = as_text(item.fields.get(field)), as_text(dig(item.added, field))
            if not (_same_arguments(joined, whole) or _same_arguments(opening + joined, whole)):
                message = f"a call's deltas add up to {clip(joined)!r}, and its finished item has {clip(whole)!r}"
                faults.disagrees("call deltas", message, item.event)
        elif kind == _TEXT_DELTA and joined.split() != _text([item.fields]).split():
            message = "a message's deltas do not add up to the text of its finished item, which is what Codex keeps"
            faults.refused("text deltas", message, item.event)


def _check_final_output(
    done: list[dict[str, Any]], final: list[dict[str, Any]], completed: Event, faults: StreamFaults
) -> None:
    done_calls, final_calls = _calls(done), _calls(final)
    for name, _ in final_calls - done_calls:
        message = f"{COMPLETED} has a call to {clip(name)} that no {ITEM_DONE} has, and Codex reads only those"
        faults.disagrees("calls", message, completed)
    for name, _ in done_calls - final_calls:
        message = f"{COMPLETED} lacks a call to {clip(name)} that was streamed, so the OpenAI SDK's result lacks it"
        faults.disagrees("calls", message, completed)
    done_text, final_text = _text(done), _text(final)
    if final_text.strip() and not done_text.strip():
        faults.disagrees("text", f"{COMPLETED} has text that no {ITEM_DONE} has, and Codex reads only those", completed)
    elif "".join(done_text.split()) != "".join(final_text.split()):
        message = f"the text in {COMPLETED}, which the OpenAI SDK returns, is not the text that was streamed"
        faults.refused("text", message, completed)


def _check_final_ids(
    done: list[dict[str, Any]], final: list[dict[str, Any]], completed: Event, faults: StreamFaults
) -> None:
    ids = {as_text(fields.get("call_id")): fields.get("id") for fields in done if fields.get("call_id")}
    for fields in final:
        if ids.get(as_text(fields.get("call_id"))) not in (None, fields.get("id")):
            faults.refused("item id", f"the id of a call's item changes in {COMPLETED}, {SDK_RAISES}", completed)


def _same_arguments(first: str, second: str) -> bool:
    return first == second or _canonical(first) == _canonical(second)


def _canonical(arguments: Any) -> str:
    """Servers may write the same arguments again with other spacing, or with their keys in another order."""
    value = json_or_none(arguments or "{}") if isinstance(arguments, str) else arguments
    return repr(sorted(value.items())) if isinstance(value, dict) else str(arguments)


def _calls(items: list[dict[str, Any]]) -> Counter[tuple[str, str]]:
    return Counter(
        (as_text(fields.get("name")), _canonical(fields.get(key)))
        for fields in items
        if (key := _ARGUMENT_FIELDS.get(as_text(fields.get("type"))))
    )


def _text(items: list[dict[str, Any]]) -> str:
    messages = (fields for fields in items if fields.get("type") == "message")
    parts = (as_dict(part) for fields in messages for part in as_list(fields.get("content")))
    return "".join(as_text(part.get("text")) for part in parts if part.get("type") == "output_text")
