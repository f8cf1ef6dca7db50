"""Write and read Gemini's request, whose keys may be in either case and whose lists may be one object."""

import re
from collections.abc import Iterator
from typing import Any

from iqprobe.core.jsontext import dump_json
from iqprobe.core.paths import FieldPath, as_count, as_dict, as_list, as_text, dig, leaves
from iqprobe.core.request_view import Choice, PastCall, RequestView, Turn
from iqprobe.wire.chat_style import (
    JSON_FORMATS,
    SYSTEM_ROLES,
    as_object,
    image_of,
    in_call_order,
    modernised,
    parts_text,
    read_choice,
    renamed,
)
from iqprobe.wire.echo import Part, restore_parts
from iqprobe.wire.tool_format import ToolFormat

TOOLS = ToolFormat(
    "gemini",
    '{"functionDeclarations": [{"name", "parameters"}]}',
    schema_key="parametersJsonSchema",
    options=("response", "responseJsonSchema", "behavior"),
    request_options=("strict",),
    group_key="functionDeclarations",
    owns_built_in=lambda tool: not as_text(tool.declaration.get("type")),
)
_GENERATION = {
    "max_tokens": "maxOutputTokens",
    "temperature": "temperature",
    "top_p": "topP",
    "top_k": "topK",
    "seed": "seed",
    "stop": "stopSequences",
    "n": "candidateCount",
    "presence_penalty": "presencePenalty",
    "frequency_penalty": "frequencyPenalty",
}
_MODES: dict[Choice, str] = {"auto": "AUTO", "none": "NONE", "required": "ANY"}
_CHOICES: dict[str, Choice] = {"ANY": "required", "2": "required", "NONE": "none", "3": "none"}
# Gemini 3 refuses a past call without a signature. It documents this one for calls that it did not make.
NO_SIGNATURE = "skip_thought_signature_validator"
_CAPITAL = re.compile("[A-Z]")


def write_request(payload: dict[str, Any]) -> dict[str, Any]:
    request = modernised(payload)
    messages = request.pop("messages")
    system = [part for m in as_list(messages) if dig(m, "role") in SYSTEM_ROLES for part in _parts(m.get("content"))]
    if system:
        request["systemInstruction"] = {"parts": [*as_list(dig(request, "systemInstruction", "parts")), *system]}
    is_list = isinstance(messages, list)
    request["contents"] = as_list(request.get("contents")) + _contents(messages) if is_list else messages
    generation = renamed(request, _GENERATION)
    if dig(request, "response_format", "type") in JSON_FORMATS:
        schema = dig(request.pop("response_format"), "json_schema", "schema")
        generation |= {"responseMimeType": "application/json"} | ({"responseJsonSchema": schema} if schema else {})
    if generation:
        request["generationConfig"] = generation | as_dict(request.get("generationConfig"))
    if request.get("parallel_tool_calls") is True:
        del request["parallel_tool_calls"]
    if calling := _calling_config(request):
        request["toolConfig"] = {"functionCallingConfig": calling} | as_dict(request.get("toolConfig"))
    if "tools" in request:
        request["tools"] = TOOLS.from_chat(request["tools"])
    return request


def _calling_config(request: dict[str, Any]) -> dict[str, Any]:
    calling: dict[str, Any] = {}
    if choice := read_choice(request.get("tool_choice")):
        del request["tool_choice"]
        calling = {"mode": _MODES[choice.mode]} | ({"allowedFunctionNames": list(choice.names)} if choice.names else {})
    strict = any(dig(tool, "function", "strict") for tool in as_list(request.get("tools")))
    if calling.get("mode", "AUTO") == "AUTO" and (strict or "allowedFunctionNames" in calling):
        calling["mode"] = "VALIDATED"
    return calling


def _contents(messages: list[Any]) -> list[Any]:
    contents: list[Any] = []
    results: list[Any] = []
    issued: set[str] = set()  # ids that Gemini itself gave; some versions refuse any other
    for message, name in in_call_order(messages):
        role, content = dig(message, "role"), dig(message, "content")
        if role == "tool":
            if not results:
                contents.append({"role": "user", "parts": results})
            call_id, text = as_text(message.get("tool_call_id")), parts_text(content) or ""
            value = as_object(text)
            response = {"name": name, "response": value if isinstance(value, dict) else {"output": text}}
            results.append({"functionResponse": response | ({"id": call_id} if call_id in issued else {})})
            results += [part for part in _parts(as_list(content)) if "text" not in as_dict(part)]
        elif role not in SYSTEM_ROLES:
            results, parts = [], _parts(content)
            if role == "assistant":
                role, parts = "model", restore_parts(message, "gemini", parts, _call_part)
                issued.update(call_id for part in parts if (call_id := as_text(dig(part, "functionCall", "id"))))
            contents.append({"role": role, "parts": parts} if isinstance(message, dict) else message)
    return contents


def _parts(content: Any) -> list[Any]:
    if not isinstance(content, list):
        return [{"text": content}] if content else []
    return [_part(part) for part in content]


def _part(part: Any) -> Any:
    if image := image_of(part):
        inline = {"inlineData": {"mimeType": image.media_type, "data": image.data}}
        return inline if image.data else {"fileData": {"fileUri": image.url}}
    return {"text": part.get("text")} if dig(part, "type") == "text" else part


def _call_part(call: Any, kept: Part | None) -> Part:
    written = {"name": dig(call, "function", "name"), "args": as_object(dig(call, "function", "arguments"))}
    if kept is None:
        signature = dig(call, "extra_content", "google", "thought_signature")
        return {"functionCall": written, "thoughtSignature": signature or NO_SIGNATURE}
    earlier = as_dict(kept.get("functionCall"))
    return kept | {"functionCall": earlier | written | ({"id": dig(call, "id")} if earlier.get("id") else {})}


def _key(parent: Any, name: str) -> str:
    """The spelling of a field that this object uses."""
    snake = _CAPITAL.sub(lambda capital: "_" + capital[0].lower(), name)
    return snake if dig(parent, name) is None and dig(parent, snake) is not None else name


def _field(parent: Any, *names: str) -> Any:
    for name in names:
        parent = dig(parent, _key(parent, name))
    return parent


def _entries(value: Any, at: FieldPath) -> list[tuple[Any, FieldPath]]:
    if isinstance(value, list):
        return [(entry, (*at, index)) for index, entry in enumerate(value)]
    return [(value, at)] if value else []


def read_request(request: dict[str, Any]) -> RequestView:
    view = RequestView(
        request.get("tools"), protocol="gemini", needs_ids=False, choice_at=(_key(request, "toolConfig"),)
    )
    view.limit = as_count(_field(request, "generationConfig", "maxOutputTokens"))
    calling = _field(request, "toolConfig", "functionCallingConfig")
    view.choice = _CHOICES.get(str(dig(calling, "mode") or "").upper(), "auto")
    view.forced_names = tuple(filter(None, map(as_text, as_list(_field(calling, "allowedFunctionNames")))))
    view.wants_json = _field(request, "generationConfig", "responseMimeType") == "application/json"
    view.server_state = bool(_field(request, "cachedContent"))
    view.hidden_tools = any(_field(tool, "computerUse") is not None for tool, _ in _entries(view.tools, ()))
    system_key = _key(request, "systemInstruction")
    for content, at in _entries(request.get(system_key), (system_key,)):
        view.turns.append(Turn("system", at, parts_text([part for part, _ in _entries(dig(content, "parts"), ())])))
    for content, at in _entries(request.get("contents"), ("contents",)):
        view.turns += _read_turns(content, at)
    return view


def _read_turns(content: Any, at: FieldPath) -> Iterator[Turn]:
    role = as_text(dig(content, "role")).lower() or "user"
    turn = Turn("assistant" if role == "model" else role, at, odd_role=None if role in ("user", "model") else role)
    texts, has_results = [], False
    for part, part_at in _entries(dig(content, "parts"), (*at, "parts")):
        turn.has_reasoning |= bool(dig(part, "thought") or _field(part, "thoughtSignature"))
        if isinstance(call := _field(part, "functionCall"), dict):
            call_at, call_id = (*part_at, _key(part, "functionCall")), as_text(call.get("id")) or None
            name = as_text(call.get("name"))
            turn.calls.append(PastCall(call_id, name, call.get("args"), call_at, (*call_at, "args"), False))
        elif isinstance(result := _field(part, "functionResponse"), dict):
            text = " ".join(as_text(leaf) or dump_json(leaf) for _, leaf in leaves(result.get("response")))
            call_id, name, has_results = as_text(result.get("id")) or None, as_text(result.get("name")), True
            # "function" is the older role for results, and is still accepted.
            odd_role = None if role in ("user", "function") else role
            yield Turn("tool", part_at, text, result_id=call_id, result_name=name or None, odd_role=odd_role)
        elif dig(part, "thought"):
            turn.reasoning += as_text(dig(part, "text"))
        else:
            texts.append(as_text(dig(part, "text")))
    turn.text = "".join(texts)
    if turn.text or turn.calls or not has_results:
        yield turn
