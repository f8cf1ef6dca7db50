"""The model families that a script plays. Their templates are the real ones; their token tables are guesses."""

import json
from collections.abc import Callable
from typing import Any, NamedTuple

VOCABULARY_SIZE = 100352  # every family borrows Granite's vocabulary
Arguments = dict[str, Any]


def to_json(value: Any) -> str:
    return json.dumps(value, ensure_ascii=False)


def _raw(value: Any) -> str:
    return value if isinstance(value, str) else to_json(value)


def _hermes(calls: list[tuple[str, Arguments]]) -> str:
    return "\n".join(f"<tool_call>\n{to_json({'name': name, 'arguments': args})}\n</tool_call>" for name, args in calls)


def _listed(calls: list[tuple[str, Arguments]]) -> str:
    return f"<TOOLCALL>{to_json([{'name': name, 'arguments': args} for name, args in calls])}</TOOLCALL>"


def _tagged(call: str, argument: str, between: str = "") -> Callable[[list[tuple[str, Arguments]]], str]:
    return lambda calls: between.join(
        call.format(name, "".join(argument.format(key, _raw(value)) for key, value in args.items()))
        for name, args in calls
    )


class Family(NamedTuple):
    template: str  # the name of its file in IQPROBE_LAB_TEMPLATES, without .jinja
    hub_id: str
    write: Callable[[list[tuple[str, Arguments]]], str]
    inputs: str  # a pattern for what opens a user's or a tool's turn
    end: str
    special: str = ""  # control tokens, which a server strips by default
    added: str = ""  # single tokens that it keeps
    thought: str = "{}\n</think>\n\n"  # what follows an open <think>
    opens_thought: bool = False  # the model writes <think> itself


_PAIR = "<arg_key>{}</arg_key><arg_value>{}</arg_value>"
_PAIR_TOKENS = "<arg_key> </arg_key> <arg_value> </arg_value>"
_XML = _tagged("<tool_call>\n<function={}>\n{}</function>\n</tool_call>", "<parameter={}>\n{}\n</parameter>\n", "\n")
_CHATML = (r"<\|im_start\|>user\n", "<|im_end|>", "<|im_start|>")
FAMILIES = {
    "iquest-q1": Family(
        "IQuest-Q1",
        "IQuestLab/IQuest-Q1",
        _tagged("<iquest_tool_call>{}{}</iquest_tool_call>", _PAIR),
        r"<\|iquest_(?:user|tool)\|>",
        "<|iquest_end|>",
        "<|iquest_system|> <|iquest_user|> <|iquest_assistant|> <|iquest_tool|>",
        "<iquest_tool_call> </iquest_tool_call> " + _PAIR_TOKENS,
        "{}</think>",
    ),
    "nemotron-3": Family(
        "NVIDIA-Nemotron-3-Nano-30B-A3B-BF16",
        "nvidia/NVIDIA-Nemotron-3-Nano-30B-A3B-BF16",
        _XML,
        *_CHATML,
        thought="{}\n</think>\n",
    ),
    "nemotron-2": Family(
        "NVIDIA-Nemotron-Nano-v2",
        "nvidia/NVIDIA-Nemotron-Nano-9B-v2",
        _listed,
        r"<SPECIAL_11>User\n",
        "<SPECIAL_12>",
        "<SPECIAL_10> <SPECIAL_11>",
    ),
    "qwen3": Family("Qwen-Qwen3-0.6B", "Qwen/Qwen3-0.6B", _hermes, *_CHATML, opens_thought=True),
    "qwen3-coder": Family("Qwen3-Coder", "Qwen/Qwen3-Coder-30B-A3B-Instruct", _XML, *_CHATML),
    "qwen3.5": Family("Qwen3.5-4B", "Qwen/Qwen3.5-4B", _XML, *_CHATML),
    "glm-4.7": Family(
        "GLM-4.7-Flash",
        "zai-org/GLM-4.7-Flash",
        _tagged("<tool_call>{}{}</tool_call>", _PAIR),
        r"<\|(?:user|observation)\|>",
        "<|endoftext|>",
        "[gMASK] <sop> <|system|> <|user|> <|assistant|> <|observation|>",
        _PAIR_TOKENS,
        "{}</think>",
    ),
}
