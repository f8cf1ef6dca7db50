"""Findings that rest on a probe's expectation, or on an experiment."""

from iqprobe.core.code import Code


def template_fixes(need: str) -> dict[str, str]:
    return {
        "vllm": f"Restart vLLM with --chat-template FILE, using a template that {need}.",
        "sglang": f"Restart SGLang with --chat-template FILE, using a template that {need}.",
        "llama.cpp": f"Restart llama-server with --chat-template-file FILE, using a template that {need}.",
        "ollama": f"Create the model again from a Modelfile whose TEMPLATE {need}.",
        "mlx-lm": f"Restart mlx_lm.server with --chat-template TEXT, giving a template that {need}.",
        "lm-studio": f"In the model's settings in LM Studio, set a Prompt Template that {need}.",
    }


def _template_fault(name: str, meaning: str, need: str) -> Code:
    return Code(name, "template", "error", meaning, f"Serve a chat template that {need}.", template_fixes(need))


CODES = (
    Code("PROMPT_TRUNCATED", "server", "error",
        "The server counted far fewer prompt tokens than the request holds: it dropped part of the prompt.",
        "Raise the server's context length.",
        {
            "ollama": "Start `ollama serve` with OLLAMA_CONTEXT_LENGTH=64000, or set num_ctx in the Modelfile.",
            "llama.cpp": "Restart llama-server with a larger --ctx-size.",
        },
        explains=("NO_TOOL_CALL",)),
    _template_fault("PROMPT_IGNORED", "The user's message never reaches the model.", "renders the messages"),
    _template_fault("GENERATION_PROMPT_MISSING", "The prompt does not open the assistant's turn.",
        "ends by opening the assistant's turn"),
    _template_fault("TOOLS_IGNORED", "The tools never reach the model.", "renders the tools"),
    _template_fault("TOOL_CALL_DROPPED", "Calls in the history never reach the model.", "renders past calls"),
    _template_fault("TOOL_RESULT_DROPPED", "Tool results never reach the model.", "renders the tool role"),
    _template_fault("DIALECT_MISMATCH", "The model writes calls in one syntax, and the template in another.",
        "writes calls as the model does"),
    _template_fault("TEMPLATE_DOUBLE_ENCODES", "Arguments in the history reach the model as a quoted string.",
        "encodes arguments once"),
    _template_fault("TURN_MARKERS_WRONG", "The template does not mark turns as the model expects.",
        "came with this model"),
    Code("CALL_LOST", "server", "error",
        "The model writes a sound call, and the chat route does not deliver it.",
        "Check that the server's tool-call parser is the one for this model, and bypass any gateway."),
    Code("OUTPUT_CAPPED", "server", "error",
        "Generation stopped for length before the limit that was asked for.",
        "Raise the server's own cap on output tokens, or its context length.",
        {"llama.cpp": "Restart llama-server without --n-predict, or with a larger --ctx-size."}),
    Code("OUTPUT_NEVER_ENDS", "server", "error",
        "Generation goes on past the end of the model's turn, until the token limit.",
        "Make the server stop at the model's end-of-turn token: check its end-of-sequence and stop settings.",
        {"llama.cpp": "Restart llama-server without --ignore-eos. If it has none, check the GGUF's end token."}),
    Code("STREAM_DIVERGES", "server", "error",
        "The same request gives different calls streamed and unstreamed.",
        "Use the mode that works, and report both recordings to the server's maintainers."),
    Code("NO_TOOL_CALL", "model", "error",
        "A call was expected, and the reply has none.",
        "Make the tool's description say when to use it. `iqprobe doctor` shows whether tools reach the model at all."),
    Code("UNEXPECTED_TOOL_CALL", "model", "error",
        "A text answer was expected, and the reply has a call.",
        "Make the tool's description say when not to use it."),
    Code("RESULT_NOT_USED", "model", "error",
        "The answer lacks the value that the tool's result held.",
        "`iqprobe doctor` shows whether results reach the model. If they do, try a stronger model."),
    Code("TOO_MANY_TURNS", "model", "error",
        "The model was still calling tools at the last allowed turn.",
        "Check that results reach the model, and that they answer its question. Raise --max-turns for long tasks."),
    Code("NOT_PROVEN", "server", "error",
        "The endpoint shows too little to prove that a required part works, or to say whose fault it is.",
        "Run doctor on the server itself, not through a gateway, or pass the model's template with --template.",
        untested=True),
)  # fmt: skip
