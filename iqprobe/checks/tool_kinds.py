"""Custom tools, which take free text, and tools in a namespace. Gateways often turn both into plain functions."""

from collections.abc import Iterator

from iqprobe.checks.case import Case
from iqprobe.checks.fit import describe_unknown
from iqprobe.checks.request import offered_tools
from iqprobe.core.finding import Finding
from iqprobe.core.jsontext import clip, json_or_none, type_name
from iqprobe.core.paths import as_dict, as_text
from iqprobe.core.reply import WireCall
from iqprobe.schemas.tools import Tool, read_tools

# Gateways offer a custom tool to the model as a function with one of these as its only parameter.
_WRAPPING_KEYS = ("input", "content", "patch")
_NAMESPACE_SEPARATORS = "_.:/-"
_DEFAULT_NAMESPACE = "functions"
_UNWRAP_FIX = (
    "A gateway offered the custom tool to the model as a function, and did not take the text out of its arguments "
    "again. Upgrade the gateway, or offer the tool as a function."
)


def check_tool_kinds(case: Case) -> Iterator[Finding]:
    for call in case.reply.custom_calls:
        case.attempted_call = True
        if not case.reply.broke_off:
            yield from _check_custom_call(case, call)
    if not case.tools:
        return
    for call in case.reply.calls:
        tool = case.tools.get(as_text(call.name))
        if tool and tool.is_custom:
            message = f"{tool.name} was offered as a custom tool, and came back as a function call"
            yield Finding("CALL_WRONG_KIND", message, call.arguments_at)
        yield from _check_namespace(case, call, tool)


def _check_custom_call(case: Case, call: WireCall) -> Iterator[Finding]:
    name = as_text(call.name)
    if not name:
        yield Finding("CALL_NAME_MISSING", "a custom tool's call has no name", call.name_at)
        return
    if not isinstance(call.arguments, str):
        message = f"the input of the custom tool {clip(name)} is a JSON {type_name(call.arguments)}, not text"
        yield Finding("CALL_WRONG_KIND", message, call.arguments_at)
    elif key := _wrapping_key(call.arguments):
        message = f"the input of the custom tool {clip(name)} is JSON, with the real text inside the key {key!r}"
        yield Finding("CALL_WRONG_KIND", message, call.arguments_at, fix=_UNWRAP_FIX)
    if case.tools is None or (case.request_view and case.request_view.hidden_tools):
        return
    tool = case.tools.get(name)
    if tool is None:
        yield Finding("UNKNOWN_TOOL", describe_unknown(name, case.tools), call.name_at)
    elif tool.schema is not None:
        message = f"{name} was offered as a function, and came back as a custom tool's call"
        yield Finding("CALL_WRONG_KIND", message, call.at)
    yield from _check_namespace(case, call, tool)


def _wrapping_key(text: str) -> str | None:
    value = as_dict(json_or_none(text)) if text.startswith("{") else {}
    return next((key for key in _WRAPPING_KEYS if len(value) == 1 and isinstance(value.get(key), str)), None)


def _check_namespace(case: Case, call: WireCall, tool: Tool | None) -> Iterator[Finding]:
    name = as_text(call.name)
    if not (name and case.request_view) or call.namespace is None or (tool and _is_in(tool, call.namespace)):
        return
    if case.namespaced_tools is None:
        offered = list(read_tools(offered_tools(case.request_view, case.reply)))
        case.namespaced_tools = offered if any(each.namespace for each in offered) else []
    namesakes = [each for each in case.namespaced_tools if each.name == name]
    if any(_is_in(each, call.namespace) for each in namesakes):
        return
    if namesakes:
        offered_in = f"in the namespace {namesakes[0].namespace!r}" if namesakes[0].namespace else "in no namespace"
        came_with = f"the namespace {clip(call.namespace)!r}" if call.namespace else "no `namespace`"
        message = f"{name} was offered {offered_in}, and its call has {came_with}"
    elif joined := next((each for each in case.namespaced_tools if _is_joined_name(name, each)), None):
        message = f"the name {name!r} joins the namespace {joined.namespace!r} and its tool {joined.name!r}"
    elif any(each.namespace == name for each in case.namespaced_tools):
        message = f"the call names the namespace {name!r} itself, and none of its tools"
    else:
        return
    yield Finding("CALL_WRONG_NAMESPACE", message, call.name_at)


def _is_in(tool: Tool, namespace: str) -> bool:
    return (tool.namespace or _DEFAULT_NAMESPACE) == (namespace or _DEFAULT_NAMESPACE)


def _is_joined_name(name: str, tool: Tool) -> bool:
    if not (tool.namespace and name.startswith(tool.namespace)):
        return False
    return name.removeprefix(tool.namespace).lstrip(_NAMESPACE_SEPARATORS) == tool.name.lstrip(_NAMESPACE_SEPARATORS)


def dropped_kind(case: Case, mentioned: str | None) -> str | None:
    """For a reply with no call: the kind of tool that the server may have dropped, if the reply points to one."""
    if not case.tools:
        return None
    wanted = [case.tools[mentioned]] if mentioned else list(case.tools.values())
    if all(tool.is_custom for tool in wanted):
        return "custom tools"
    return "tools in a namespace" if all(tool.namespace for tool in wanted) else None
