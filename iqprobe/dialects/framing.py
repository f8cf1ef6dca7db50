"""What surrounds calls and prose in every dialect: the markers of reasoning, and control tokens."""

from typing import NamedTuple


class Thought(NamedTuple):
    open: str  # a form; "" if only the prompt ever opens it
    closes: tuple[str, ...]
    # A channel is a message of its own. Its end means nothing without its start, and a call never ends it.
    channel: bool = False
    # Its markers are ordinary sentences, so they count only as a pair, and only at the start of the text.
    is_prose: bool = False


THOUGHTS = (
    *(
        Thought(f"<{tag}>", (f"</{tag}>",))
        for tag in ("think", "thinking", "seed:think", "mm:think", "ifm|think", "ifm|think_fast", "ifm|think_faster")
    ),
    Thought("<reasoning>", ("</reasoning>",)),  # Bedrock puts gpt-oss's reasoning in these
    Thought("<thought>", ("</thought>",)),
    Thought("<|begin_of_thought|>", ("<|end_of_thought|>",)),
    Thought("<|plamo:begin_think:plamo|>", ("<|plamo:end_think:plamo|>",)),
    *(
        Thought(f"{start} my thought process:", (f"{start} my response:",), is_prose=True)
        for start in ("Here is", "Here's")  # Granite 3.2
    ),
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
    Thought("<|think|>", ("<|end|>", "<|begin|>assistant", "<|content|>"), channel=True),
)
# The channels that hold the answer. Nothing in them is a call, up to the next of these tokens.
ANSWER_MARKERS = ("<|channel|>", "to=")
ANSWER_START = r"(?:<\|channel\|>\s*+final(?:\s*+<\|constrain\|>\s*+\w{1,20})?|to=user)\s*+<\|message\|>"
ANSWER_END = r"<\|(?:end|return|call|start|channel|endoftext|eom|eot)\|>"

# Forms of headers and ends of turn. Any other <|token|> is known by its look.
TOKENS = (
    "<|start|>assistant",
    "<|begin|>assistant",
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
