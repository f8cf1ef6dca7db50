"""Calls, reasoning and control tokens that ended up in the wrong field."""

from iqprobe.core.code import Code

CODES = (
    Code("CALL_IN_CONTENT", "server", "error",
        "The model made a call, and the server left it in the text.",
        "Turn on the server's tool-call parser for this model's syntax, or change provider.",
        {
            "vllm": "Restart vLLM with --enable-auto-tool-choice --tool-call-parser {tool_parser}.",
            "sglang": "Restart SGLang with --tool-call-parser {tool_parser}.",
            "llama.cpp": "Restart llama-server with --jinja and without --skip-chat-parsing. If it already runs so, "
                         "the template is at fault: pass the model's own with --chat-template-file.",
        },
        explains=("THINK_IN_CONTENT", "FINISH_WITHOUT_CALLS")),
    Code("CALL_IN_REASONING", "server", "error",
        "The model made a call, and the server left it in the reasoning.",
        "Use the tool and reasoning parsers made for this model, or turn thinking off.",
        {
            "vllm": "Restart vLLM with --tool-call-parser {tool_parser} --reasoning-parser {reasoning_parser}.",
            "sglang": "Restart SGLang with --tool-call-parser {tool_parser} --reasoning-parser {reasoning_parser}.",
            "llama.cpp": "Upgrade llama.cpp, or restart it with --reasoning off.",
        },
        explains=("EMPTY_MESSAGE", "FINISH_WITHOUT_CALLS")),
    Code("CALL_TRUNCATED", "model", "error",
        "The text ends inside a call.",
        "Raise the token limit. If it was not reached, look for a stop string that occurs in the call."),
    Code("CALL_MALFORMED", "model", "error",
        "The text holds an attempt at a call that can't be read without guessing.",
        "Send the error back to the model and let it try again, or constrain decoding with a strict tool."),
    Code("CALL_REPAIRED", "model", "warning",
        "A call in the model's output is readable, but strays from its syntax. Servers' parsers differ on it.",
        "Check that no closing marker is set as a stop string, and that the chat template is the model's own."),
    Code("THINK_IN_CONTENT", "server", "warning",
        "Reasoning, or one of its tags, is in the answer's text.",
        "Turn on the server's reasoning parser.",
        {
            "vllm": "Restart vLLM with --reasoning-parser {reasoning_parser}.",
            "sglang": "Restart SGLang with --reasoning-parser {reasoning_parser}.",
            "llama.cpp": "Restart llama-server with --reasoning-format deepseek.",
        }),
    Code("SPECIAL_TOKEN_LEAK", "model", "warning",
        "A control token is in the text or in a tool's name.",
        "Use the parsers and stop tokens made for this model. Meanwhile, cut the text at the token.",
        {"llama.cpp": "Restart llama-server without --special, and check that the template is the model's own."},
        explains=("UNKNOWN_TOOL",)),
)  # fmt: skip
