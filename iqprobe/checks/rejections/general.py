"""Name an error whose sentence is not known, from the part of the request that it mentions and its kind of complaint.

These rows are loose. They are tried only after everything else, so they never rename an error that is known.
"""

import re

from iqprobe.checks.rejections.row import INDEX, NOT, REFUSED, Rejection
from iqprobe.checks.rejections.table import first_match

_COMPLAINT = (
    rf"{REFUSED}|\b(must|should|cannot|can't|may not|can only|only \w+|requires?|required|missing|lacks?|(un)?expected"
    r"|malformed|illegal|violat\w+|exceed\w*|too (long|many|large|deep)\w*|is (not|empty|null|ambiguous)|(does|did) not"
    r"|not (found|declared|defined)|(has|have) no|needs?|mismatch\w*)\b|非法|无效|不合法|不能|必须|缺少|不正确|有误"
)
_CALL = r"(?:tool|function)[ _-]?(?:call|use)s?"
_RESULT = r"(?:tool|function)[ _-]?(?:call[ _-]?)?(?:result|output|response|message)s?|role\W{1,4}tool\b"
_PART = r"(?:text|image|video|audio|file|document|thinking)(?:_url)?s?"
_PAST = r"\b(?:assistant|messages?|history|input)\b"
_FIELDS = (
    r"parallel_tool_calls|response_format|stream_options|reasoning[_. ]effort|thinking[_.](?:effort|budget\w*|type)"
    r"|chat_template_kwargs|continue_final_message|add_generation_prompt|previous_response_id|cache_control"
    r"|max_(?:completion_|output_)?tokens|top_[pk]|(?:frequency|presence)_penalty|logprobs"
)
# What follows these is a quotation of the request or of the model's output, which may hold any words.
_START_OF_ECHO = re.compile(r"""\[?\{\s*\\*["']|<\||<(?:tool|function)""")
_ABOUT_THE_REPLY = re.compile(
    r"model('s)? (output|response|generated|produced|returned|emitted)|generated|(in|from) (the )?(response|stream)"
    r"|\b(delta|chunk \d|choices)\b|object has no attribute|(text|application)/\w+",
    re.IGNORECASE,
)

_TEMPLATES = (
    Rejection("TEMPLATE_ERROR",
        (r" at row \d+, column \d+|while executing \w+ at line \d|\b(Template\w*|Undefined)Error\b"
         r"|(render|apply|execut)\w* (the )?(\w+ )?template|template (render|error|execution)"
         r"|unknown (\(built-in\) )?(filter|test)\b|'\w+' is undefined|<\|channel\|> tags"
         r"|both content and thinking|no first user message|only .{0,80} roles are supported",)),
)  # fmt: skip

_TOOLS = (
    Rejection("PARAMETER_REJECTED",
        (r"\btool", r"response_format|structured outputs?|(constrained|guided) decoding|output constraint",
         r"combin|not both|together|same time|another|conflict"),
        "This server can't take tools and a constraint on the output in one request. Remove one of them."),
    Rejection("TOOL_CHOICE_REJECTED", (r"tool[ _]?choice", _COMPLAINT)),
    Rejection("TOOL_CHOICE_REJECTED", (r"\btool \S+ (not found in tools list|has not been passed in)",),
        'Name one of the request\'s own tools in `tool_choice`, or send "auto".'),
    Rejection("TOOL_TYPE_REJECTED",
        (r"\b(custom|built-?in|hosted|server(-side)?|namespace|mcp|shell|web_search\w*|computer[ _]use)\W{1,2}tools?\b",
         REFUSED)),
    Rejection("PARAMETER_REJECTED",
        (rf"(?P<field>\btools{INDEX}(\.function|\.custom)?\.(strict|description|cache_control|defer_loading))\b",
         _COMPLAINT),
        "Give `{field}` a value that the message allows, or leave it out."),
    Rejection("TOOL_NAME_INVALID", (r"tool definition \S+ has multiple schemas",), "Give each tool its own name."),
    Rejection("SCHEMA_REJECTED",
        (r"\b(tool|function)s?\b(?![ _-]?(call|use|result))",
         r"(?<!not match )schema|\$ref|\$defs|\b(any|one|all)Of\b|additionalProperties|\.parameters\b", _COMPLAINT)),
    Rejection("TOOLS_WRONG_SHAPE",
        (rf"\btools{INDEX}|\btools\W? must be an? (array|list)|function tools must|tool (definition|declaration)",
         _COMPLAINT)),
    Rejection("TOOLS_NOT_ENABLED",
        (rf"{NOT} support\w* (the )?(parameters? )?\W*(tools|(tool|function)[ _-]?(call|use))"
         r"|(?<![\w-] )\b(tools|(tool|function)[ _]call(ing|s))\W? (is |are )?(currently )?"
         r"(unsupported|disabled|not (yet |currently )?(supported|available|enabled|implemented))",)),
)  # fmt: skip

_HISTORY = (
    Rejection("HISTORY_BAD_ARGUMENTS",
        (rf"{_CALL}\b.{{0,40}}\b(arguments|args)\b", r"(must|should) be .{0,20}(json|object|mapping|dict|string)")),
    Rejection("HISTORY_BAD_NAME",
        (rf"missing {_CALL} name|({_CALL}|{_RESULT}) (require|need|must have)s? an? (\w+ ){{0,2}}name",)),
    Rejection("HISTORY_UNPAIRED",
        (rf"{_RESULT}|{_CALL}[ _]?ids?\b",
         r"\b(no|without|not have|missing)( an?| any)? (matching|corresponding|previous|preceding|prior|tool|function)"
         r"|not match|mismatch|orphan|unanswered|(must|should)( \w+)? (follow|precede)|outside of|\bbefore\b"
         r"|not found|不匹配|对应")),
    Rejection("HISTORY_UNPAIRED", (r"no call message found",)),
    Rejection("TOOLS_MISSING", (r"\btool \S+ (which )?is not declared in tools|tool reference \S+ not found",),
        "Declare in `tools` each tool that the messages refer to."),
    Rejection("CALL_ID_REJECTED", (rf"{_CALL}[ _.]?ids?\b|\bcall_id\b|tool_calls{INDEX}\.id\b", _COMPLAINT),
        "Give each past call an id in the form that the message asks for, and the same id to its result.",
        layer="client"),
    Rejection("PARAMETER_REJECTED",
        (rf"(missing|unsupported|invalid) tool call (type|function)|\bmessages{INDEX}[\w.]*\.tool_calls"
         r"|messages\W+tool_calls|tool calls must be mappings",),
        'Write each past call as {{"id", "type": "function", "function": {{"name", "arguments"}}}}, with its '
        "arguments as JSON text."),
    Rejection("REASONING_REJECTED", (r"encrypted[ _]content", REFUSED),
        "This server can't read encrypted reasoning. Leave those items out of the history."),
    Rejection("REASONING_NOT_ECHOED", (r"(first|must)\b.{0,30}\b(be|with|include|contain) (a )?\W?thinking\b", _PAST)),
    Rejection("REASONING_NOT_ECHOED", (r"(without|missing|lacks?) (its |the )?\W?(reasoning|thinking)", _PAST)),
    Rejection("HISTORY_ITEM_REJECTED",
        (r"type of .item|\bitem\['|(unknown|unsupported|invalid) (input )?item type|input item|untagged enum \w*Input"
         r"|invalid type for .input\W|\binput\.list\[",),
        "This server takes only some kinds of item in `input`. Give each item its `type`, and send only messages, "
        "function calls and their outputs. If the server is old, upgrade it."),
)  # fmt: skip

_MESSAGES = (
    Rejection("HISTORY_WRONG_ORDER",
        (r"(first|last|final) (\w+ )?(message|turn)|consecutive|non-system message|at least one user", _COMPLAINT)),
    Rejection("CONTENT_REJECTED",
        (rf"\b(content|{_PART}) (\w+ )?(part|block|chunk|type|item)s?\b|\b(item|part|block) type|cannot contain {_PART}"
         rf"|(message|assistant|user|system|tool)\W{{1,2}}(content|part)\b|\b(messages|input){INDEX}[\w.]*\.content"
         r"|list of chunks|supports .{0,30} content only",
         _COMPLAINT),
        "Send the content that the message names as plain text that is not empty, or leave that part out."),
    Rejection("HISTORY_WRONG_ROLE", (r"\broles?\b", r"\b(messages?|user|assistant)\b", _COMPLAINT),
        "Give each message a role that this server takes, which is usually system, user, assistant or tool."),
    Rejection("PARAMETER_REJECTED",
        (r"no messages provided|non-?empty messages|\bmessages\W? (\w+ )?((cannot|must not) be empty|is required)",),
        "Send at least one message in `messages`. Check that the request is in the protocol of its route."),
)  # fmt: skip

_REST = (
    Rejection("PARAMETER_REJECTED", (rf"\b(?P<field>{_FIELDS})\b", _COMPLAINT),
        "Give `{field}` a value that the message allows, or leave it out."),
    # vLLM and SGLang decode the arguments of past calls, and pass on only the words of Python's decoder.
    Rejection("HISTORY_BAD_ARGUMENTS",
        (r"(expecting|unterminated string|extra data|invalid (control|\\)).{0,60}line \d+ column \d+ \(char",
         r"BadRequest|(?<!char )(?<!column )\b400\b"),
        "The server does not say which JSON it could not read. It is usually a past call's arguments, which the model "
        'left broken or cut off: store "{{}}" in place of those. `iqprobe parse-check --request FILE` can tell.'),
)  # fmt: skip

_ROWS = (*_TOOLS, *_HISTORY, *_MESSAGES, *_REST)


def infer_rejection(error_text: str) -> Rejection | None:
    if row := first_match(_TEMPLATES, error_text):
        return row
    own_words = _START_OF_ECHO.split(error_text, maxsplit=1)[0]
    return None if _ABOUT_THE_REPLY.search(own_words) else first_match(_ROWS, own_words)
