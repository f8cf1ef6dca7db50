"""Are the tools, messages, calls and results of any chat request in its rendered prompt?

A template may reformat a text, so a marker is added to the end of each, and only the markers are looked for.
"""

from copy import deepcopy
from typing import Any, NamedTuple

from iqprobe.core.finding import Finding
from iqprobe.core.paths import as_dict, as_list, as_text, dig
from iqprobe.prompts.conversations import Message, Request
from iqprobe.prompts.declarations import PromptWords
from iqprobe.prompts.detectors import result_is_cut
from iqprobe.prompts.renderer import Prompt, PromptRenderer
from iqprobe.schemas.tools import read_tools

# The fields of a request that decide its prompt.
_PROMPT_FIELDS = ("messages", "tools", "chat_template_kwargs", "reasoning_effort")
_CODES = {
    "user": "PROMPT_IGNORED",
    "tool": "TOOL_RESULT_DROPPED",
    "system": "ROLE_DROPPED",
    "assistant": "ROLE_DROPPED",
}


class Losses(NamedTuple):
    """What a request's prompt lacks."""

    prompt: Prompt
    findings: list[Finding]
    is_oldest_dropped: bool = False  # the server drops the oldest messages, which it renders in a shorter request


async def find_losses(renderer: PromptRenderer, request: Request) -> Losses | None:
    """None if the request can't be rendered."""
    messages = [_marked(as_dict(each), index) for index, each in enumerate(as_list(request.get("messages")))]
    marked = {key: request[key] for key in _PROMPT_FIELDS if key in request} | {"messages": messages}
    (prompt,) = await renderer.render([marked])
    if prompt is None:
        return None
    lost = {index: found for index, each in enumerate(messages) if (found := _loss(each, index, prompt.text))}
    findings = list(lost.values())
    if request.get("tool_choice") != "none":
        words = PromptWords(prompt.text)
        tools = (tool for tool in read_tools(request.get("tools")) if tool.shape == "nested" and not tool.built_in)
        findings[:0] = filter(None, map(words.loss, tools))
    return Losses(prompt, findings, await _is_oldest_dropped(renderer, marked, lost))


async def _is_oldest_dropped(renderer: PromptRenderer, marked: Request, lost: dict[int, Finding]) -> bool:
    messages = marked["messages"]
    first = next((index for index, each in enumerate(messages) if each.get("role") == "user"), None)
    if first is None or first not in lost or len(messages) - 1 in lost:
        return False
    (shorter,) = await renderer.render([marked | {"messages": messages[: first + 1]}])
    return shorter is not None and _loss(messages[first], first, shorter.text) is None


def _marker(kind: str, index: int) -> str:
    return f"zq{kind}{index}qz"


def _marked(original: Message, index: int) -> Message:
    marked = deepcopy(original)
    if calls := [as_dict(dig(call, "function")) for call in as_list(marked.get("tool_calls"))]:
        # Many templates leave out the text beside calls, and the model does not need it.
        for number, call in enumerate(calls):
            call["name"] = as_text(call.get("name")) + _marker(f"call{number}of", index)
        return marked
    places = [(part, "text") for part in as_list(marked.get("content")) if isinstance(dig(part, "text"), str)]
    if as_text(marked.get("content")):
        places = [(marked, "content")]
    for holder, key in places[-1:]:
        holder[key] += " " + _marker("end", index)
    if marked.get("role") == "tool":
        for holder, key in places[:1]:
            holder[key] = f"{_marker('start', index)} {holder[key]}"
    return marked


def _loss(marked: Message, index: int, prompt: str) -> Finding | None:
    role, at = as_text(marked.get("role")), ("messages", index)
    if calls := as_list(marked.get("tool_calls")):
        if all(_marker(f"call{number}of", index) in prompt for number in range(len(calls))):
            return None
        return Finding("TOOL_CALL_DROPPED", f"a call in messages[{index}] never reaches the model", request_at=at)
    end = _marker("end", index)
    if role not in _CODES or end in prompt or not _holds(marked.get("content"), end):
        return None
    if _marker("start", index) in prompt:
        cut = result_is_cut()
        cut.request_at = at
        return cut
    return Finding(
        _CODES[role],
        f"the {role} message in messages[{index}] never reaches the model",
        request_at=at,
        # Many templates leave out a later system message or a past answer, and the request may work without it.
        level="error" if role in ("user", "tool") else "warning",
        layer="template",
        template_need=f"renders every {role} message",
    )


def _holds(content: Any, marker: str) -> bool:
    texts = [content, *(dig(part, "text") for part in as_list(content))]
    return any(as_text(text).endswith(marker) for text in texts)
