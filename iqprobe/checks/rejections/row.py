"""One row of the table of errors, and the pieces of pattern that rows share."""

from typing import NamedTuple

from iqprobe.core.code import Layer


class Rejection(NamedTuple):
    code: str
    words: tuple[str, ...]  # patterns that must all be in the error, in any order and case
    fix: str = ""  # in place of the catalog's and the server's; `{name}` stands for a named group of `words`
    fault: str | None = None  # what the request must show as well
    layer: Layer | None = None


# Faults of a request that have no code of their own until a server refuses them.
NULL_CONTENT, NO_MODEL, EMPTY_TOOLS = "null content", "no model", "empty tools"

NOT = r"(?:not|n't|no)"
QUOTE = r"""['"`]?"""
REFUSED = (
    rf"(?:{NOT} (?:be |yet |currently )*(?:support|allow|permit|accept|compatible|valid|available|implement)"
    r"|unsupported|invalid|incompatible|unknown|unrecogni[sz]ed|不支持)"
)
# A list's index, as `[3]`, `.3` or `.[3]`.
INDEX = r"(?:\.?\[\d+\]|\.\d+)"
# A field's name, or a path to it.
FIELD = rf"(?<![\w.\]]){QUOTE}(?P<field>[A-Za-z_$][\w.\[\]-]{{0,120}}[\w\]]|n\b){QUOTE}"
