"""Errors about the request's other fields. Most name the field, and the fix repeats it."""

from iqprobe.checks.rejections.row import FIELD, INDEX, NOT, QUOTE, Rejection

_REMOVE = "Remove `{field}` from the request. If the client can't leave it out, have a gateway drop it."
_CORRECT = "Give `{field}` a value that the message allows, or leave it out."
_KIND = r"(?:request |tool )?(?:param(?:eter)?|argument|field|name|propert(?:y|ie)|key)s?(?:\(s\))?"
_LIMIT = r"max_?(?:completion_|output_?|new_)?tokens"
# Unlike a word of prose, this can only be a field: it is quoted, or has an index or an underscore.
_SURE_FIELD = rf"(?=['\"`]|[a-z.]+{INDEX}|[a-z]+_|temperature|stop\b|store\b|thinking\b){FIELD}"

ROWS = (
    Rejection("REQUEST_NOT_JSON", (r"surrogate",),
        "A string in the request holds half of a surrogate pair, usually because a tool's result was cut in the middle "
        "of an emoji. Remove that half, and cut text only between whole characters."),
    Rejection("REQUEST_NOT_JSON",
        (r"request body is not valid json|not parse the json body|json decode error|invalid json (body|in request)",)),
    Rejection("TOKEN_LIMIT_REACHED", (r"could not finish the message because",)),
    Rejection("ERROR_IN_BODY", (r"finish_reason is 'repetition'",),
        "The server stopped the model because it kept repeating itself. Use the sampling settings that the model's "
        "makers recommend, and check that the chat template is the model's own.", layer="model"),
    Rejection("ERROR_IN_BODY", (r"finish_reason is 'abort'",),
        "The server gave up the request. Look in its log for a shutdown, a pause or a lack of memory."),
    Rejection("PARAMETER_REJECTED", (rf"(unsupported for|{NOT} support|verified to) stream(ing)?\b",),
        'This model can\'t be streamed here. Send "stream": false.'),
    Rejection("PROMPT_FILTERED",
        (r"content (management|filtering) policy|\bcontent_filter\b|content_policy_violation|data_?inspection_?failed"
         r"|content exists risk|considered high risk|violating our usage policy|不安全或敏感内容",)),
    Rejection("PARAMETER_REJECTED", (r"max_tokens", r"use .?max_completion_tokens"),
        "Send `max_completion_tokens` in place of `max_tokens`."),
    Rejection("PARAMETER_REJECTED", (r"max_tokens.{0,40}greater than.{0,20}budget",),
        "Raise `max_tokens` above the thinking budget, or lower the budget."),
    Rejection("PARAMETER_REJECTED",
        (rf"{_LIMIT}.{{0,60}}(too large|range|maximum|less than|at most|<=|> ?\d)|range of max_tokens",),
        "Lower the request's token limit to a value that the message allows."),
    Rejection("PARAMETER_REJECTED", (r"enable_thinking must be set to false|only support stream",),
        'Send "stream": true, or turn thinking off with "enable_thinking": false.'),
    Rejection("PARAMETER_REJECTED", (r"anthropic-beta|invalid beta flag",),
        "Remove the value from the anthropic-beta header. For Claude Code, set "
        "CLAUDE_CODE_DISABLE_EXPERIMENTAL_BETAS=1."),
    Rejection("PARAMETER_REJECTED", (r"must contain the word .json",),
        "Ask for JSON in one of the messages, or leave the JSON response format out."),
    Rejection("PARAMETER_REJECTED", (r"\binstructions (are not valid|are required)",),
        "This endpoint is particular about `instructions`. Send the ones that its own client sends."),
    Rejection("PARAMETER_REJECTED", (r"blocks with cache_control",), "Set `cache_control` on at most four blocks."),
    Rejection("PARAMETER_REJECTED",
        (rf"{NOT} support(ed)? (for )?(thinking|reasoning)(?![\w.])|thinking is not supported",),
        "Turn thinking off in the client, or choose a model that supports this kind of thinking."),
    Rejection("PARAMETER_REJECTED", (rf"{FIELD} and {QUOTE}(?P<other>\w+){QUOTE} cannot both",),
        "Send only one of `{field}` and `{other}`."),
    Rejection("PARAMETER_REJECTED", (rf"{FIELD}:? extra (inputs|fields) (are )?not permitted",), _REMOVE),
    Rejection("PARAMETER_REJECTED", (rf"extra inputs are not permitted, field: {FIELD}",), _REMOVE),
    Rejection("PARAMETER_REJECTED",
        (rf"(unsupported|unknown|unrecogni[sz]ed|unexpected keyword|extraneous|{NOT} support) {_KIND}( supplied)?"
         rf"(: |:? (?=['\"`\[]|[a-z]+[_A-Z]))\[?{FIELD}",), _REMOVE),
    Rejection("PARAMETER_REJECTED", (rf"argument not supported( on this model)?: {FIELD}",), _REMOVE),
    Rejection("PARAMETER_REJECTED",
        (rf"{_SURE_FIELD} (is|are) (not (currently )?(supported|allowed)|unsupported|deprecated)",), _REMOVE),
    Rejection("PARAMETER_REJECTED", (rf"{FIELD} ?: value is not nullable",), "Leave `{field}` out when it is null."),
    Rejection("PARAMETER_REJECTED", (rf"{FIELD} ?(参数非法|参数不合法|parameter is illegal)",), _CORRECT),
    Rejection("PARAMETER_REJECTED", (rf"missing required parameter: {FIELD}",), "Add `{field}` to the request."),
    Rejection("PARAMETER_REJECTED", (rf"{FIELD}: field required",), "Add `{field}` to the request."),
    Rejection("PARAMETER_REJECTED",
        (rf"(unsupported value:|invalid (value|type) (for|at)|invalid|json field) {_SURE_FIELD}",), _CORRECT),
    Rejection("PARAMETER_REJECTED", (rf"(?<!parse ){FIELD}: (input (should|tag)|unknown variant|invalid type)",),
        _CORRECT),
    Rejection("PARAMETER_REJECTED", (rf"{NOT} support {_SURE_FIELD}",), _REMOVE),
    Rejection("PARAMETER_REJECTED", (rf"{_SURE_FIELD} (must|should|can only|may only|cannot|is invalid)\b",), _CORRECT),
    Rejection("PARAMETER_REJECTED",
        (r"cannot unmarshal .{0,60}struct field \w*\.(?P<field>[\w.]+) of type (?P<type>\S+)",),
        "Send `{field}` as the type that this server expects, which is {type}."),
    Rejection("PARAMETER_REJECTED",
        (r"invalid|unsupported", r"\bparam=(?P<field>(?!(messages|input|model|None)$)[A-Za-z][\w.\[\]]*)$"), _CORRECT),
)  # fmt: skip
