"""Errors about the calls, results and reasoning in the request's history."""

from iqprobe.checks.rejections.row import INDEX, NOT, Rejection

_CALL_ID = rf"tool[ _]?(?:call|use)[ _.]?ids?\b|\bcall[ _-]?ids?\b|tool_calls{INDEX}\.id\b"
_BOTH_PLACES = "in both the call and its result."

_REASONING = (
    Rejection("REASONING_REJECTED", (r"bound to a different conversation",),
        "A thinking block is valid only after the very system prompt, tools and messages that it followed. Keep those "
        "unchanged, or leave the earlier thinking blocks out."),
    Rejection("REASONING_REJECTED",
        (r"encrypted[ _]content.{0,200}not be (verified|decrypted)"
         r"|encrypted_content\W? was not issued|invalid_encrypted_content|decrypt.{0,30}encrypted",),
        "Encrypted reasoning works only with the account and model that made it. Keep a conversation on one of them, "
        "or leave the earlier reasoning items out."),
    Rejection("REASONING_REJECTED",
        (r"(corrupted|invalid) thought.?signature|thought.?signature is (not valid|invalid)"
         r"|invalid .?(signature|data).? in .?(redacted_)?thinking",),
        "Send each signature back unchanged, to the provider and model that made it. Leave out reasoning that came "
        "from any other."),
    Rejection("REASONING_NOT_ECHOED",
        (r"reasoning_content|content\[\]\.thinking|reasoning_text", r"passed back|missing|sent back|pass.{0,20}back")),
    Rejection("REASONING_NOT_ECHOED",
        (r"thought.?signature|start with a thinking block|required .?reasoning.? item|expected .?thinking.? or"
         r"|thinking\.(signature|thinking): field required|reasoning details to be preserved",)),
    Rejection("REASONING_NOT_ECHOED", (r"thinking", r"invalid .?signature|blocks.{0,60}cannot be modified")),
    Rejection("REASONING_NOT_ECHOED", (rf"\.reasoning_details{INDEX}", r"received undefined|required|missing"),
        "Send each entry of `reasoning_details` back whole and unchanged."),
    Rejection("REASONING_REJECTED", (r"thinking is disabled.{0,80}cannot contain",),
        "Keep thinking on until the tool loop ends, or leave the thinking blocks out."),
)  # fmt: skip

_ITEMS = (
    Rejection("HISTORY_ITEM_REJECTED", (r"without its required following item",),
        "Send each reasoning item together with the call or message that followed it, with that item's id, or leave "
        "the reasoning item out."),
    Rejection("HISTORY_ITEM_REJECTED", (r"duplicate item found",),
        "Send each item only once. With previous_response_id or a conversation, send only the new items."),
    Rejection("HISTORY_ITEM_REJECTED", (r"\bitem (with id )?\S+ (was )?not found",),
        'The server did not store this item. Send items whole and without their `id`, and ask for "include": '
        '["reasoning.encrypted_content"], or send "store": true from the first turn.'),
    Rejection("HISTORY_ITEM_REJECTED", (r"previous[ _]response.{0,120}not[ _]found",),
        "The server does not have that response. Leave `previous_response_id` out, and send the whole history."),
    Rejection("HISTORY_ITEM_REJECTED", (rf"\binput{INDEX}\.id\b",),
        "Leave `id` out of items that this API did not make. A call and its result need only `call_id`."),
)  # fmt: skip

_IDS = (
    Rejection("CALL_ID_REJECTED", (r"call[ _-]?ids?\b", r"length|characters", r"(?<![\w.\[-])(9|nine)\b(?![\].]\w)")),
    Rejection("CALL_ID_REJECTED", (_CALL_ID, r"(maximum length|at most|less than or equal to) (?P<most>\d+)"),
        f"Replace each id with one of at most {{most}} characters, {_BOTH_PLACES}", layer="client"),
    Rejection("HISTORY_UNPAIRED", (r"must have a single result|multiple .?tool_result",)),
    Rejection("CALL_ID_REJECTED",
        (rf"({_CALL_ID})|tool_use\W ids|toolUse blocks|toolResult blocks", r"unique|duplicate"),
        f"Give each call in the history its own id, {_BOTH_PLACES} Do not store a turn twice.", layer="client"),
    Rejection("CALL_ID_REJECTED", (_CALL_ID, r"match pattern|regular expression|empty string|too short"),
        f"Replace each id with one of only letters, digits, '_' and '-', {_BOTH_PLACES}", layer="client"),
)  # fmt: skip

_CALLS = (
    Rejection("HISTORY_BAD_NAME",
        (rf"\b(messages|input|contents){INDEX}[\w.\[\]]*(function|tool_?use|function_?(call|response))\.name\b"
         rf"|\binput{INDEX}\.name\b|function_response\.name|tool_call function.{{0,20}}name.{{0,30}} be empty",)),
    Rejection("HISTORY_BAD_ARGUMENTS",
        (r"function\.arguments\W* parameter.{0,40}json|invalid function arguments json|invalid tool call arguments"
         r"|tool call arguments (for tool \S+ )?(as|must be) (valid |a )?json|unable to convert openai tool calls",)),
    Rejection("HISTORY_BAD_ARGUMENTS", (r"unmarshal string into .{0,60}tool_calls\.function\.arguments",),
        "This route takes a past call's `arguments` as a JSON object, and not as JSON text. Decode them first, or use "
        "the server's /v1/chat/completions route."),
    Rejection("HISTORY_BAD_ARGUMENTS", (r"unmarshal object into .{0,60}tool_calls\.function\.arguments",),
        "This route takes a past call's `arguments` as JSON text, and not as an object. Serialise them first."),
    Rejection("HISTORY_BAD_ARGUMENTS", (r"tool_?use\.input\b", r"dictionary|object|required|empty"),
        "Send a past call's `input` as a JSON object, and {{}} if it had no arguments."),
    Rejection("PARAMETER_REJECTED",
        (r"tool_calls\W*(empty array|.{0,20}at least 1 item)|empty tool_calls|too short.{0,30}tool_calls",),
        "Leave `tool_calls` out of an assistant message that made no call."),
    Rejection("HISTORY_UNPAIRED", (r"tool_calls", r"precee?d(ing|ed)|followed by")),
    Rejection("HISTORY_UNPAIRED", (r"tool_use", r"tool_result", r"without|corresponding|unexpected")),
    Rejection("HISTORY_UNPAIRED",
        (r"no tool (output|call) found|number of function (calls and responses|response parts)"
         r"|function response turn comes immediately|unexpected role .tool. after|unexpected tool call id"
         rf"|(tool id\S*|tool_call_id\W* ?\S*) (is )?{NOT} found"
         r"|tool call (result does not follow|and result not match)|tool (message|result).{0,40}must (follow|come)"
         r"|expected toolResult blocks|number of toolResult blocks|missing corresponding tool call"
         r"|tool role, but there was no previous assistant|tool use concurrency",)),
    Rejection("HISTORY_UNPAIRED", (r"tool_call_id", r"missing|field required|must have|is required"),
        "Give each result the id of its call, in `tool_call_id`."),
    Rejection("REASONING_REJECTED",
        (r"(messages|assistant).{0,80}\b(?P<field>reasoning(_content|_details)?|thinking_blocks)\b",
         r"unsupported|not (supported|allowed|permitted)|unknown (field|param|name)"),
        "This API takes no `{field}` in the history. Remove it from each assistant message."),
)  # fmt: skip

ROWS = (*_REASONING, *_ITEMS, *_IDS, *_CALLS)
