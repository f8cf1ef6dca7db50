"""Find the part of the request that an error is about."""

import re
from typing import Any

from iqprobe.checks.history import turn_without_reasoning
from iqprobe.checks.rejections.row import INDEX
from iqprobe.checks.server_error import ServerError
from iqprobe.core.finding import Finding
from iqprobe.core.jsontext import clip
from iqprobe.core.paths import FieldPath, as_dict, as_list, dig, leaves
from iqprobe.core.request_view import RequestView, Turn
from iqprobe.schemas.tools import Tool, read_tools
from iqprobe.wire.protocols import PROTOCOLS

_TOOL_INDEX = re.compile(r"\btools[\[.](\d{1,6})")
_DECLARATION_INDEX = re.compile(r"function_?declarations[\[.](\d{1,6})", re.IGNORECASE)
_PATH = re.compile(rf"\b(?:messages|input|contents|tools|system){INDEX}(?:{INDEX}|\.\w+)*")
_FIELD_IN_FIX = re.compile(r"`([\w.\[\]]+)`")
_ABOUT_ONE_TOOL = ("SCHEMA_REJECTED", "TOOL_NAME_INVALID")
_ABOUT_THE_TOOLS = (*_ABOUT_ONE_TOOL, "TOOLS_NOT_ENABLED", "TOOLS_EMPTY", "TOO_MANY_TOOLS", "TOOL_TYPE_REJECTED")
_ABOUT_A_FIELD = ("PARAMETER_REJECTED", "REASONING_REJECTED")


def place_in_request(finding: Finding, error: ServerError, request: Any, view: RequestView) -> None:
    if finding.code in _ABOUT_ONE_TOOL and (tool := _named_tool(view, error.text)):
        finding.message += f"; the tool is {clip(tool.name, 80)}"
        finding.request_at = tool.at
    else:
        finding.request_at = _named_place(finding, error, request) or _usual_place(finding.code, error, request, view)


def turn_with_null_content(view: RequestView) -> Turn | None:
    return next((turn for turn in view.turns if turn.calls and turn.text is None), None)


def _named_place(finding: Finding, error: ServerError, request: Any) -> FieldPath | None:
    if path := _PATH.search(error.text):
        steps = _steps(path[0])
        at = _follow(steps, request)
        # A gateway numbers the messages anew when it converts them, so its path counts only if the field is there.
        if len(at) > 1 and (not error.is_relayed or (at[-1] == steps[-1] and isinstance(at[-1], str))):
            return at
    if finding.code in _ABOUT_A_FIELD:
        places = (_find_field(_steps(field), request) for field in _FIELD_IN_FIX.findall(finding.own_fix))
        return next(filter(None, places), None)
    return None


def _steps(path: str) -> FieldPath:
    return tuple(int(step) if step.isdecimal() else step for step in re.findall(r"\w{1,100}", path))


def _follow(steps: FieldPath, request: Any) -> FieldPath:
    """Validators add the names of their own types to a path, so a key that the request lacks is passed over."""
    at: FieldPath = ()
    for step in steps:
        holder = dig(request, *at)
        if step in as_dict(holder) or step in range(len(as_list(holder))):
            at += (step,)
        elif isinstance(step, int):
            break
    return at


def _find_field(steps: FieldPath, request: Any) -> FieldPath | None:
    """The field at the top of the request, or else the first of that name inside it."""
    if steps and (at := _follow(steps, request))[-1:] == steps[-1:]:
        return at
    name = steps[-1] if steps else None
    return next((at[: at.index(name) + 1] for at, _ in leaves(request) if isinstance(name, str) and name in at), None)


def _usual_place(code: str, error: ServerError, request: Any, view: RequestView) -> FieldPath | None:
    turn = None
    if code == "TOOL_TYPE_REJECTED" and (tool := next((t for t in _tools(view) if t.built_in), None)):
        return tool.at
    if code in _ABOUT_THE_TOOLS and view.tools is not None:
        return view.tools_at
    if code == "TOOL_CHOICE_REJECTED" and dig(request, *view.choice_at) is not None:
        return view.choice_at
    if code == "CALL_ID_REJECTED":
        return _refused_call(error, view)
    if code == "NULL_CONTENT_REJECTED":
        turn = turn_with_null_content(view)
    elif code == "REASONING_NOT_ECHOED":
        bare = (turn for turn in view.turns if turn.calls and not turn.has_reasoning)
        turn = turn_without_reasoning(view) or next(bare, None)
    elif code == "TOOLS_MISSING":
        turn = next((turn for turn in view.turns if turn.calls), None)
    return turn.at if turn else None


def _refused_call(error: ServerError, view: RequestView) -> FieldPath | None:
    """The call whose id the error quotes, or else the first that breaks the rule of nine letters and digits."""
    calls = [call for turn in view.turns for call in turn.calls]
    words = set(re.findall(r"[\w:.-]*\w", error.text))
    refused = [call for call in calls if call.id in words]
    if not refused and re.search(r"\b(9|nine)\b", error.message):
        refused = [call for call in calls if not re.fullmatch("[A-Za-z0-9]{9}", call.id or "")]
    return refused[0].at if refused else None


def _tools(view: RequestView) -> list[Tool]:
    return list(read_tools(view.tools, view.tools_at))


def _named_tool(view: RequestView, error_text: str) -> Tool | None:
    """The tool that an error gives by number or by name."""
    tools = [tool for tool in _tools(view) if not tool.built_in]
    entry, declaration = _TOOL_INDEX.search(error_text), _DECLARATION_INDEX.search(error_text)
    # Gemini's Chat layer gathers all the tools into its first entry.
    groups_tools = PROTOCOLS[view.protocol].tool_format.group_key
    if entry and (groups_tools or not declaration) and isinstance(view.tools, list):
        tools = [tool for tool in tools if tool.at[1] == int(entry[1])]
    if declaration:
        tools = tools[int(declaration[1]) :][:1]
    if len(tools) > 1:
        quoted = set(re.findall(r"""['"`]([\w.-]+)['"`]""", error_text))
        tools = [tool for tool in tools if tool.name in quoted]
    return tools[0] if len(tools) == 1 else None
