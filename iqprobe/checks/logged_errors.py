"""Errors that no API sends: what a client prints about a reply, or what a server logs about its own parser."""

import re
from collections.abc import Iterable
from typing import NamedTuple

from iqprobe.core.finding import Finding
from iqprobe.core.jsontext import clip


class LoggedError(NamedTuple):
    code: str
    words: str  # a pattern for one line, in any case
    fix: str = ""  # in place of the catalog's
    doubt: str = ""

    def as_finding(self, message: str) -> Finding:
        finding = Finding(self.code, clip(message, 400), level="error", fix=self.fix)
        finding.doubt = self.doubt
        return finding


_RECORD = "Put `iqprobe proxy` between the client and the endpoint to see the reply itself."
_MODEL_OR_PARSER = f"This message does not show whether the model wrote that, or a parser changed the call. {_RECORD}"
_SERVER_OR_GATEWAY = f"This message does not show whether the server or a gateway before it did that. {_RECORD}"
_TELL_THE_MODEL = "Let the model try again. If it happens on most calls, check that the server's parser is the model's."
_RAISE_LIMITS = "Raise the token limit and the context length. If neither was reached, try again without streaming."
_INVALID_INPUT = r"(?:invalid (?:input|arguments) for tool|tool was called with invalid arguments)"


def _about_a_call(code: str, words: str, fix: str = _TELL_THE_MODEL) -> LoggedError:
    return LoggedError(code, words, fix, _MODEL_OR_PARSER)


def _about_the_envelope(code: str, words: str, fix: str = "") -> LoggedError:
    return LoggedError(code, words, fix, _SERVER_OR_GATEWAY)


# The first that matches wins.
LOGGED_ERRORS = (
    LoggedError("PARSER_FAILED",
        r"error in extracting tool call|error trying to handle streaming tool call|tool call parsing error"
        r"|error in (?:parse_streaming_increment|detect_and_parse)|failed to (?:parse|generate) a tool call"
        r'|msg="\w+ tool call parsing failed',
        "Check that the server's tool parser is the one for this model: `iqprobe doctor` tests that. If it is, the "
        "model may have written a broken call, so send the request again without streaming, and judge that reply."),
    _about_a_call("UNKNOWN_TOOL",
        r"tried to call unavailable tool|attempted to call undefined function|no such tool available"
        r"|\bunsupported call: |no tool named .{1,130} is currently available|is not a valid tool, try one of"
        r"|ModelBehaviorError: tool \S+ not found"),
    _about_a_call("ARG_MISSING_REQUIRED",
        r"without value for required parameter|the required parameter `\w+` is missing"
        r"|failed to parse function arguments: missing field|params must have required property"
        rf"|{_INVALID_INPUT}.{{0,2000}}received\W+undefined"),
    _about_a_call("ARG_WRONG_TYPE",
        r"the parameter `[^`]+` type is expected as|failed to parse function arguments: invalid type"
        rf"|{_INVALID_INPUT}.{{0,2000}}expected \w+, received"),
    _about_a_call("ARGS_TRUNCATED", r"failed to parse function arguments: EOF while", _RAISE_LIMITS),
    _about_a_call("BAD_ARGUMENTS",
        r"failed to parse function arguments|tool call arguments could not be parsed|tool call could not be parsed"
        r"|are not valid json\. received jsondecodeerror"
        rf"|unable to parse tool parameter json|{_INVALID_INPUT}.{{0,200}}json parsing failed"),
    _about_a_call("ARG_INVALID",
        rf"{_INVALID_INPUT}.{{0,200}}(?:type validation failed|invalid input)|an unexpected parameter `\w+` was prov"),
    _about_a_call("NO_TOOL_CALL", r"you did not use a tool in your previous response|model failed to use any tools"
        r"|model output does not contain any json blob",
        "Run `iqprobe doctor`, which shows whether the tools reach the model and its calls come back."),
    LoggedError("EMPTY_MESSAGE",
        r"did not provide any assistant messages|provider returned an empty or unparsable response",
        "Run `iqprobe doctor`, which shows whether the server's parser drops what the model writes.",
        f"This message does not show whether the reply was empty, or the client could not read it. {_RECORD}"),
    LoggedError("PROMPT_TRUNCATED", r'msg="truncating input prompt',
        "Ollama dropped part of the prompt. Start it with an OLLAMA_CONTEXT_LENGTH above the `prompt` in this line."),
    LoggedError("TIMED_OUT", r"APITimeoutError: Request timed out",
        "Raise the client's timeout, or stream the reply. Look in the server's log to see whether it was working."),
    LoggedError("SSE_MALFORMED",
        r"content block (?:not found|is not an? \w+ block)|mismatched content block type|unexpected event order, got"
        r"|\w+Delta without active item",
        "The client got the events of a stream in an order that the protocol forbids. Upgrade the gateway or the "
        f"server that translates the stream, or turn streaming off. {_RECORD}"),
    _about_the_envelope("CALL_NAME_MISSING", r"expected 'function\.name' to be a string",
        "The Vercel AI SDK needs the tool's name in the first fragment of each streamed call. Turn streaming off, or "
        "upgrade the server."),
    _about_the_envelope("CALL_ID_MISSING", r"expected 'id' to be a string",
        "The Vercel AI SDK needs an id in the first fragment of each streamed call. Turn streaming off, or upgrade "
        "the server."),
    _about_the_envelope("CALL_TYPE_MISSING", r"expected 'function' type"),
    _about_the_envelope("NO_MESSAGE_PATH", r'"path": ?\[ ?"choices" ?\]',
        "The client got a reply or an event without `choices`. Upgrade the server or the gateway."),
    _about_the_envelope("ARGS_NOT_STRING", r"^invalid_tool_calls\.\d+\.args"),
    _about_the_envelope("DELTA_INDEX_MISSING", r'"tool_calls", ?\d+, ?"index" ?\]'),
    LoggedError("STREAM_TRUNCATED", r"stream closed before response\.completed|stream ended without a finish reason",
        f"Look in the server's log for an error, and for a timeout in any proxy. {_RECORD}"),
    LoggedError("CONNECT_FAILED", r"error sending request for url|APIConnectionError: Connection error\.$"),
    LoggedError("ERROR_IN_BODY", r"stream disconnected before completion: failed to parse ErrorResponse",
        f"The stream reported a failure in a form that Codex can't read. {_RECORD}"),
    LoggedError("BODY_CUT", r"peer closed connection without sending complete message body"),
)  # fmt: skip

_OF_A_CALL = (
    r"^(?=.*(?:\b(?:tool|function[ _]call)[\w '\"`-]{0,60}\b(?:arg(?:ument)?s?|input|param(?:eter)?s?)\b"
    r"|\b(?:arg(?:ument)?s?|input|param(?:eter)?s?)\b.{0,200}\btool\b|tool[ _]?call|parse arguments: \[json))"
    r".*?"
)
# Every agent has its own sentences for the same few faults. These are tried only if nothing else names the error.
_INFERRED = (
    _about_the_envelope("ARGS_DOUBLE_ENCODED",
        r"for AIMessage tool_calls\.\d+\.args (input should be a valid dict|value is not a valid dict)"),
    _about_the_envelope("CALL_ID_MISSING",
        r"for ToolMessage tool_call_id|tool[ _]?call (is )?(missing|without|has no) (an? )?\W?id\b"),
    _about_the_envelope("CALL_NAME_MISSING",
        r"tool[ _]?call (is )?(missing|without|has no|with (an )?empty) (an? )?(function |tool )?\W?name\b"
        r"|\btool (''|\"\") (is |was )?not found"),
    _about_a_call("UNKNOWN_TOOL",
        r"\b(unknown|unregistered|undefined|non-?existent) tool\b(?! (type|call|choice|parser|use|id))"
        r"|(?<![a-z] )\btool:? (?!parser|call)\S+ (is |was )?(not (found|registered)|does not exist)"
        r"|\btool not found(:|\W*$)"),
    _about_a_call("ARGS_TRUNCATED",
        rf"{_OF_A_CALL}(unterminated string|unexpected (end of|EOF)|EOF while|missing closing quote)", _RAISE_LIMITS),
    _about_a_call("BAD_ARGUMENTS",
        rf"{_OF_A_CALL}((invalid|malformed|not valid|not a valid) json|json\W?(decode|pars|exception)"
        r"|line \d+ column \d+|in json at position|invalid character)"),
    _about_a_call("ARG_MISSING_REQUIRED", rf"{_OF_A_CALL}(missing (\w+ )?required|required (property|parameter))"),
    _about_a_call("ARG_WRONG_TYPE",
        rf"{_OF_A_CALL}(expected|must be) (an? )?(string|number|integer|boolean|array|object)\b"),
    _about_a_call("ARG_INVALID",
        r"tool input did not match expected schema|(invalid|validating) (arg(ument)?s|parameters) .{0,20}for tool"
        r"|validation failed for tool|tool (input|argument)s? validation (failed|error)"),
)  # fmt: skip


def name_logged_error(text: str) -> LoggedError | None:
    return _first_match(LOGGED_ERRORS, text)


def infer_logged_error(text: str) -> LoggedError | None:
    return _first_match(_INFERRED, text)


def _first_match(rows: Iterable[LoggedError], text: str) -> LoggedError | None:
    return next((row for row in rows if re.search(row.words, text, re.IGNORECASE)), None)
