"""Errors about the request's tools and its tool_choice."""

from iqprobe.checks.rejections.row import EMPTY_TOOLS, INDEX, NOT, QUOTE, REFUSED, Rejection

_TOOL_USE = r"(?:tools|tool[ _-](?:use|call)|function[ _-]call)"
_CHOICE = r"tool[ _]?choice"
_TOOL = rf"\btools{INDEX}"
_TOOL_TYPE = rf"\btools?{INDEX}?\.type\b"
# Gemini names a declaration in errors about its name as well as about its schema.
_TOOL_NAME = (
    rf"(?:\btools{INDEX}?(?:\.(?:function|custom|toolSpec|\d+\.member\.toolSpec))?|declarations{INDEX})\.name\b"
)
_SCHEMA = r"schema|parameters|function_?declarations"
_TRY_RESPONSES = "`iqprobe doctor --protocol openai-responses` tests it."

_ROUTES = (
    Rejection("WRONG_PROTOCOL", (r"tools with reasoning_effort", r"/responses"),
        f'Send "reasoning_effort": "none", or use the Responses API. {_TRY_RESPONSES}'),
    Rejection("WRONG_PROTOCOL",
        (r"(only (supported|available)|use|switch to) (in |on |via |through |with |by )?(the )?\W?"
         r"(/?v1/responses|/responses|responses\W? (api|endpoint))"
         rf"|{NOT} (accessible|supported|available) (via|in|on) (the )?\W?(/?v1)?/chat/completions"
         r"|chatcompletion operation does not work",),
        f"This model is not served on the Chat route. Use the Responses API. {_TRY_RESPONSES}"),
    Rejection("WRONG_PROTOCOL",
        (rf"{NOT} support(ed)? (via |by |in |on |for )?(the )?\W?(/?v1/responses|responses\W? (api|endpoint))",),
        "This model is not served on the Responses route. Use Chat Completions. "
        "`iqprobe doctor --protocol openai-chat` tests it."),
)  # fmt: skip

_CHOICES = (
    Rejection("TOOLS_NOT_ENABLED", (r"enable-auto-tool-choice|tool-call-parser|--jinja",)),
    Rejection("TOOL_CHOICE_REJECTED", (_CHOICE, r"thinking|reason(er|ing)\b", rf"{REFUSED}|may not|cannot"),
        'A call can\'t be forced while the model thinks. Send "tool_choice": "auto", or turn thinking off.'),
    Rejection("TOOL_CHOICE_REJECTED", (_CHOICE, r"supported string values"),
        'This server can\'t force one tool by name. Send "tool_choice": "required" with only that tool, or "auto".'),
    Rejection("TOOL_CHOICE_REJECTED",
        (_CHOICE, r"only (allowed|be \w+) (when|if|while).{0,20}tools|tools\W? must be (set|provided|specified)"
         r"|no tools|without \W?tools|tools\W? (is|are) required"),
        "Leave `tool_choice` out of a request that has no tools, or send the tools."),
    Rejection("TOOL_CHOICE_REJECTED", (_CHOICE, r"not found in|does not match any|not (in|among) (the )?\W?tools"),
        'Name one of the request\'s own tools in `tool_choice`, or send "auto".'),
    Rejection("TOOL_CHOICE_REJECTED", (rf"{_CHOICE}\.(name|function|type)\b", r"missing|required|unknown param"),
        'Write `tool_choice` in this protocol\'s shape, or leave it out for "auto". '
        'Chat has {{"type": "function", "function": {{"name"}}}}, Responses {{"type": "function", "name"}}, '
        'and Anthropic {{"type": "tool", "name"}}.'),
    Rejection("TOOLS_NOT_ENABLED", (r"support parameters: [\[{][^\]]*'tools'",),
        "LiteLLM believes that this model takes no tools. If it does, add `allowed_openai_params: [tools, tool_choice]`"
        " to its litellm_params. Do not set drop_params, which would drop the tools."),
    Rejection("PARAMETER_REJECTED", (r"support parameters: [\[{]'(?P<field>\w+)",),
        "Remove `{field}` from the request, or set `drop_params: true` in LiteLLM's settings.", layer="transport"),
    Rejection("TOOL_CHOICE_REJECTED", (_CHOICE, rf"{REFUSED}|no endpoints|must be|should be|only support")),
)  # fmt: skip

_LISTS = (
    Rejection("TOOLS_EMPTY",
        (rf"\b(tools|functions){QUOTE} ?(:|must|can|should|array|list|is).{{0,40}}"
         r"(empty (array|list)|be empty|non-?empty|too short|at least (1|one) (item|element|tool))"
         rf"|\[\] is too short - {QUOTE}(tools|functions)|empty {QUOTE}tools",)),
    Rejection("TOOLS_EMPTY", (r"\btools\b",), fault=EMPTY_TOOLS),
    Rejection("TOOLS_MISSING",
        (r"toolConfig field must be defined|without `tools=` param|blocks must define .?tools",)),
    Rejection("PARAMETER_REJECTED", (r"parallel_tool_calls\W? is only allowed when",),
        "Leave `parallel_tool_calls` out of a request that has no tools."),
    Rejection("TOO_MANY_TOOLS", (r"too many strict tools",), 'Set "strict": true on fewer tools.'),
    Rejection("TOO_MANY_TOOLS",
        (rf"\b(tools|functions){QUOTE} ?: (array too long|maximum number|list should have at most)"
         r"|too many (tools|functions)|maximum (number of )?tools|(more than|at most|maximum of) \d+ (tools|function)"
         r"|(number of tools|tool count).{0,30}(exceed|limit)",)),
    Rejection("TOOL_TYPE_REJECTED",
        (r"multiple tools are supported only when|(built-in tools|google_?search).{0,80}function calling",),
        "This model can't use the provider's built-in tools beside functions. Send only one of the two kinds."),
    Rejection("TOOL_TYPE_REJECTED", (r"tools cannot be used with reasoning",),
        "Raise the reasoning effort, or remove the built-in tools that the message names."),
    Rejection("TOOLS_WRONG_SHAPE",
        (rf"{_TOOL}(\.function)?\W? ?:? (is )?(missing field|field required)|missing.{{0,25}}\btools{INDEX}?"
         rf"\.(function(\.name)?|name|type){QUOTE}(?![\w.])|{_TOOL}\.(function\.name|type|custom\.name): field required"
         rf"|{_TOOL}: input tag 'function'|unknown name \W+(type|function)\W+at '{_TOOL}'",),
        "Write every tool in the shape of the protocol that you send. If a gateway converts the request, it may have "
        "passed on a custom or built-in tool as it came: send only function tools."),
    Rejection("TOOL_TYPE_REJECTED",
        (rf"{_TOOL_TYPE}|{_TOOL}: input tag|only \W*(type\W+)?function\W* tools?\b|tool type must be"
         r"|type\W? of tool must|only (support|accept|allow)s? \W?function|tools?\b.{0,30}must be \W?function"
         rf"|{REFUSED}.{{0,40}}\btool[ _]type|\btool[ _]type.{{0,40}}{REFUSED}|support the .{{0,40}}tool type"
         r"|(hosted|built-in) tool .{0,40}not supported|tool '\w+' is not supported",)),
    Rejection("TOOL_NAME_INVALID",
        (r"(tool|function) names? (must|should) be unique|duplicate (function|tool)(?![ _](call|use|result|id))"
         r"|(function|tool) name \S+ is duplicated",),
        "Give each tool its own name. In an agent, two MCP servers may offer tools of the same name."),
    Rejection("TOOL_NAME_INVALID",
        (r"tool names are not allowed to be",), "The provider reserves this name. Rename the tool."),
    Rejection("TOOL_NAME_INVALID",
        (rf"{_TOOL_NAME}|function name (was \S+ but must|is invalid)|invalid (function|tool) name"
         rf"|does not match .{{0,60}}functions{INDEX}\.name",),
        "Give the tool a name of at most 64 letters, digits, '_' and '-' that starts with a letter. An agent puts the "
        "MCP server's name before the tool's, so shorten or correct that too."),
    Rejection("TOOLS_WRONG_SHAPE", (r"failed to parse tools", r"but is null"),
        "A field of a tool is null, often `description`. Give it a value, or leave it out."),
    Rejection("TOOLS_WRONG_SHAPE", (r"failed to parse tools",),
        'Give every tool "type": "function", and a `function` with a name, a description and parameters.'),
    Rejection("PARAMETER_REJECTED", (rf"(?P<field>{_TOOL}[\w.]*\.description)\b", r"too long|at most"),
        "Shorten `{field}` to the length that the message gives."),
    Rejection("PARAMETER_REJECTED", (rf"(?P<field>{_TOOL}[\w.]*\.description)\b", r"empty|length|required|missing"),
        "Give the tool a description that is not empty, at `{field}`."),
)  # fmt: skip

_SUPPORT = (
    Rejection("PARAMETER_REJECTED",
        (r"function calling with a response mime type|tools\W? (is|are) incompatible with \W?response_format"
         r"|(json mode|response_format).{0,60}(combined|together|same time|with).{0,20}(tool|function)",),
        "This model can't take tools and a JSON response format in one request. Remove one of them."),
    Rejection("PARAMETER_REJECTED", (r"grammar constraints with tools",),
        "This server can't take tools and a grammar in one request. Remove `grammar`, or the JSON response format."),
    Rejection("PARAMETER_REJECTED", (rf"{_TOOL_USE}.{{0,30}}\bstream(ing)?\b", rf"{NOT} (support|be used|use)"),
        'This model takes tools only without streaming. Send "stream": false.'),
    Rejection("TOOLS_NOT_ENABLED", (rf"support tool use|{NOT} (currently )?support(s|ed)? (for )?{_TOOL_USE}",)),
    Rejection("TOOLS_NOT_ENABLED",
        (r"(unsupported|unrecognized|unknown) (request )?(param|argument)[\w ]*:? \W?tools(?![.\[\w])"
         r"|(^|body\.| )tools: extra inputs|不支持.{0,4}(工具|函数)调用",)),
    Rejection("TOOLS_NOT_ENABLED",
        (rf"(?<!parallel )(?<!shell )(?<!custom )(?<!_){_TOOL_USE}(ing|s)?\W? (is|are) not (supported|enabled)",)),
)  # fmt: skip

_SCHEMAS = (
    Rejection("SCHEMA_REJECTED",
        (r"(grammar|schema) is too (complex|large)|too many (states|optional parameters|parameters with union)",),
        'Send fewer tools, or simplify their schemas, or take "strict": true off some of them.'),
    Rejection("SCHEMA_REJECTED", (r"function (name or )?parameters is empty|object schema missing properties",),
        'Give each tool `parameters`. For a tool without arguments, send {{"type": "object", "properties": {{}}}}.'),
    Rejection("SCHEMA_REJECTED", (_SCHEMA, r"should be non-empty for OBJECT"),
        "Give each object at least one property, and leave `parameters` out of a tool that takes no arguments."),
    Rejection("SCHEMA_REJECTED", (_SCHEMA, r"additionalProperties\W? (is required|must be (explicitly )?set)"),
        'Set "additionalProperties": false on each object of the tool\'s schema, or send "strict": false.'),
    Rejection("SCHEMA_REJECTED", (_SCHEMA, r"'required' is required to be supplied"),
        'List every property in `required`, with null among the types of an optional one, or send "strict": false.'),
    Rejection("SCHEMA_REJECTED", (_SCHEMA, r"array schema missing items|\.items: missing field"),
        'Give each array in the tool\'s schema its "items".'),
    Rejection("SCHEMA_REJECTED", (_SCHEMA, r"(one|any|all)Of.{0,60}top level"),
        'Make the schema\'s top level a plain "type": "object". Move the choice into one property, or split the tool.'),
    Rejection("SCHEMA_REJECTED",
        (r"json schema of .type: .?object|(schema(\.json)?|parameters)\.type\W? ?(field required|input should|must be"
         r"|is required)|schema (should|must) be (of type |an? )\W?object|\"parameters\", \"type\" ?\]",),
        'Put "type": "object" at the top level of the tool\'s schema.'),
    Rejection("SCHEMA_REJECTED", (_SCHEMA, r"type is not defined|must have a 'type' key|specify the schema type"),
        'Give every property in the tool\'s schema a "type".'),
    Rejection("SCHEMA_REJECTED", (_SCHEMA, r"proto field is not repeating"),
        'Give each "type" in the tool\'s schema one type, and not a list. For null, add "nullable": true.'),
    Rejection("SCHEMA_REJECTED", (_SCHEMA, rf"\.enum{INDEX}?(:|' \()"),
        'Use "enum" only on strings, and with no empty string among its values.'),
    Rejection("SCHEMA_REJECTED", (_SCHEMA, rf"\.required{INDEX}: property is not defined"),
        "Declare each property that `required` names, or take it out of `required`."),
    Rejection("SCHEMA_REJECTED", (_SCHEMA, r"\.(?P<keyword>format|properties|items): only "),
        "Remove `{keyword}` from the part of the tool's schema that the message names."),
    Rejection("SCHEMA_REJECTED", (r"property keys should match",),
        "Rename the property, with at most 64 letters, digits, '_', '.' and '-'."),
    Rejection("SCHEMA_REJECTED",
        (r"schema conversion failed|failed to parse grammar|function_?declaration|invalid schema for (function|tool)"
         r"|flavored json schema|\binputSchema\b|invalid (tool|function) (parameters? )?schema"
         r"|(tool|function).{0,30}invalid '?parameters'? schema|\"function\", \"parameters\""
         r"|(compil|convert|pars)\w+ .{0,20}(json schema|grammar)|grammar (error|compilation)|invalid grammar"
         r"|unsupported json schema|json schema (is invalid|not supported|contains features)|schema validation failed"
         r"|unrecognized schema|error resolving ref|recursive schema|ToolFunction\w*\.|schema.{0,40}\$ref",)),
)  # fmt: skip

ROWS = (*_ROUTES, *_CHOICES, *_LISTS, *_SUPPORT, *_SCHEMAS)
