"""What surrounds calls and prose in every dialect: the markers of reasoning, and control tokens."""

from typing import NamedTuple


class Thought(NamedTuple):
    open: str  # a form; "" if only the prompt ever opens it
    closes: tuple[str, ...]
    # A channel is a message of its own. Its end means nothing without its start, and a call never ends it.
    channel: bool = False


THOUGHTS = (
    *(
        Thought(f"<{tag}>", (f"</{tag}>",))
        for tag in ("think", "thinking", "seed:think", "mm:think", "ifm|think", "ifm|think_fast", "ifm|think_faster")
    ),
    Thought("<reasoning>", ("</reasoning>",)),  # Bedrock puts gpt-oss's reasoning in these
    Thought("[THINK]", ("[/THINK]",)),
    Thought("◁think▷", ("◁/think▷",)),
    Thought("<|START_THINKING|>", ("<|END_THINKING|>",)),
    Thought("<|channel>((thought))", ("<channel|>",)),
    Thought("<|inner_prefix|>", ("<|inner_suffix|>",)),
    Thought("<|open|>think<|sep|>", ("<|close|>think<|sep|>",)),
    Thought("", ("[BEGIN FINAL RESPONSE]",)),
    Thought("<|channel|>analysis<|message|>", ("<|end|>", "<|start|>assistant", "<|return|>"), channel=True),
    Thought("to=self<|message|>", ("<|eom|>", "<|eot|>", "<|start|>assistant"), channel=True),
    Thought("<|content_thinking|>", ("<|end_message|>",), channel=True),
)

# Forms of headers and ends of turn. Any other <|token|> is known by its look.
TOKENS = (
    "<|start|>assistant",
    "<|channel|>{type}(( to=assistant))",
    "to={id}<|message|>",
    "<|open|>{type}<|sep|>",
    "<|close|>{type}<|sep|>",
    "<|im_start|>((assistant))",
    "<end_of_turn>",
    "<start_of_turn>",
    "[END FINAL RESPONSE]",
    "[/INST]",
)
TOKEN_STARTS = ("<|", "<｜")
ANY_TOKEN = r"<[|｜][^\s<>|｜]{1,60}[|｜]>"
# These pass for HTML or XML too, so they count only at the very end.
FINAL_TOKENS = ("</s>", "</assistant>", "<sep>")
# In a tool's name, any tag is a leak.
TOKEN_IN_NAME = r"\]<\]|<[^\s<>]{1,60}>|<[|｜]|\[/?[A-Z_]{3,30}\]"
