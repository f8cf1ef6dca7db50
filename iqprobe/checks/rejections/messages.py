"""Errors about the order, the roles and the content of messages."""

from iqprobe.checks.rejections.row import INDEX, NOT, QUOTE, REFUSED, Rejection

_ONE_SYSTEM_MESSAGE = "Merge the system and developer messages into one system message, and put it first."

# Chat templates raise these, and some servers pass on only the sentence.
TEMPLATE_ROWS = (
    Rejection("TEMPLATE_ERROR", (r"system message must be at the beginning",),
        f"{_ONE_SYSTEM_MESSAGE} If you can't change the client, serve a template that takes later ones."),
    Rejection("TEMPLATE_ERROR", (r"no user query found",),
        "Keep at least one user message in the history when you trim it, or serve a template that does not need one."),
    Rejection("TEMPLATE_ERROR", (r"unexpected message role",),
        'Send "system" in place of "developer", or serve a template that knows the role.'),
    Rejection("TEMPLATE_ERROR", (r"only supports single tool.calls",),
        'Send "parallel_tool_calls": false, and one call in each past turn, or serve a template that takes several.'),
    Rejection("TEMPLATE_ERROR", (r"can only get item pairs from a mapping",),
        "The template needs a past call's arguments as an object. Send them as the JSON text of an object, encoded "
        "once. If they are, upgrade the server or correct the template."),
    Rejection("TEMPLATE_ERROR",
        (r"can only concatenate (str|list)|unsupported operand type.*list|'(list|dict|str) object' has no attribute",)),
    Rejection("TEMPLATE_ERROR", (r"^system role not supported|only user and assistant roles are supported",)),
)  # fmt: skip

_ORDER = (
    Rejection("HISTORY_WRONG_ORDER",
        (r"unexpected role .user. after role .tool|conversation blocks and tool result blocks",),
        "Put an assistant message between a tool's result and the next user message, or add the user's text to the "
        "result."),
    Rejection("HISTORY_WRONG_ORDER", (r"function call turn comes immediately after",),
        "Put a user message or a result before each assistant turn with calls. When you trim the history, start it at "
        "a user message, and merge assistant turns that follow each other."),
    Rejection("HISTORY_WRONG_ORDER",
        (r"expected last role|(must|should) end with a user|assistant message prefill|last message must (be|have)"
         r"|more assistant messages at the end|prefill is incompatible",),
        "End the history with a user message or a tool's result, and not with an assistant message."),
    Rejection("HISTORY_WRONG_ORDER",
        (r"contain elements with the role of user|(start|begin) with a user|first (non-system )?message must",),
        "Keep a user message at the start of the history, after any system message."),
    Rejection("HISTORY_WRONG_ORDER",
        (r"unexpected role .system. after|system messages? (must|should|can only) .{0,30}(first|beginning)",),
        _ONE_SYSTEM_MESSAGE),
    Rejection("HISTORY_WRONG_ORDER", (r"messages\W? ?(parameter is illegal|参数非法)",),
        "The provider does not say which rule is broken. Check that the history has a user message after the system "
        "message, that no message is empty, and that each result follows its call."),
    Rejection("HISTORY_WRONG_ORDER", (r"successive user or assistant|must alternate|message_order",)),
)  # fmt: skip

_ROLES = (
    Rejection("HISTORY_WRONG_ROLE",
        (r"(variant|role|value|support|tag|got|input)\W{1,4}developer\b|\bdeveloper\W? (role )?is not"
         r"|developer instruction is not",),
        'This server has no "developer" role. Send those instructions as "system", or in the first user message.'),
    Rejection("HISTORY_WRONG_ROLE", (r"unexpected role .system|top-level .?system.? parameter",),
        "Send the instructions in the request's top-level `system` field, and not as a message."),
    Rejection("HISTORY_WRONG_ROLE",
        (rf"(role\W+(unknown variant )?|support\W+){QUOTE}system\b(?!\W+(or|and|user)\b)|system messages? (is|are) not",
         REFUSED),
        "Send at most one system message, and put it first. If that is refused too, move its text into the first "
        "user message."),
    Rejection("HISTORY_WRONG_ROLE",
        (rf"\bmessages{INDEX}\.role\b|(invalid|unknown|unexpected|unsupported|valid) (message )?role\b"
         r"|^'role' must be|角色信息不正确",),
        "Use only the roles that the message lists. For a result, Chat has the role `tool`."),
)  # fmt: skip

_CONTENT = (
    Rejection("NULL_CONTENT_REJECTED",
        (r"missing field .content|content\.str input should be a valid string got null"
         r"|content\W+.{0,30}(got null|is a required property)|content type: <nil>"
         r"|content field is a required field",)),
    Rejection("CONTENT_REJECTED",
        (r"(content|text)\b.{0,80}(non-?empty|non-whitespace|(not|n't) be (empty|blank)|is (blank|empty)\b)"
         r"|non-?empty content|assistant\W+must not be empty|either content or tool_calls|content or tool_calls must"
         r"|must have a text parameter|at least one (parts field|content element)|parts must not be empty"
         r"|message must be at least 1 token",),
        "Leave empty messages and empty text blocks out of the history. For an empty tool result, send a few words "
        'such as "(no output)".'),
    Rejection("CONTENT_REJECTED", (r"\.text: field required",),
        "Give each text block its `text`, or leave the block out. A gateway may drop a `text` that is empty."),
    Rejection("CONTENT_REJECTED", (r"at most \d+ image|too many images",),
        "Remove the older images from the messages and tool results."),
    Rejection("CONTENT_REJECTED", (r"image.{0,60}role .tool|role .tool.{0,60}image|output of tool call should be",),
        "Send the tool's result as text, and put the image in a user message after it."),
    Rejection("CONTENT_REJECTED",
        (rf"unknown variant .(image_url|input_image)|{NOT} support (image|vision|multimodal)|not a multimodal model"
         r"|image\w* (input )?(is|are) (not|only) supported|support image input",),
        "This model takes only text. Remove the images from the messages and tool results, or choose another model."),
    Rejection("CONTENT_REJECTED",
        (rf"\bcontent\b|\bmessages{INDEX}(?![.\d])|\binput{INDEX}\.output",
         r"(sequence|map), expected a string|(must|should) be a (valid )?string|(array|object) into .{0,80}type string"
         r"|expected (one of )?(a )?string"),
        "Send each message's content, and each tool's result, as one string and not as a list or an object."),
    Rejection("CONTENT_REJECTED",
        (r"\bcontent\b.{0,40}(unknown variant|input tag|unsupported( block| part)? type:?) \W?(?P<kind>\w+)",),
        "This server takes no content of the kind `{kind}`. Turn off the client's feature that sends it, or send it as "
        "text."),
    Rejection("CONTENT_REJECTED",
        (r"untagged enum \w*Content|(unsupported|unknown|invalid|unexpected) (message )?content( block| part)?[ _.]type"
         r"(?!\W+(text|application)/)"
         r"|content\W* ?(type|参数)? ?(is illegal|非法)",),
        "This server does not take one of the kinds of content in the history, such as an image or a thinking block. "
        "Send only text, or start a new conversation."),
)  # fmt: skip

# A validator that tries each kind of message also complains about the role, so the content comes first.
ROWS = (*_ORDER, *_CONTENT, *_ROLES)
