"""Remove what a terminal, a logger or a bug report puts around text."""

import re

_COLOUR = re.compile(r"\x1b\[[0-9;]*[A-Za-z]")
_LINE_PREFIX = re.compile(
    r"""^(?:
        >[ ]?                                                    # a Markdown quotation
        | [\w.-]+[ ]+\|[ ]                                       # docker compose
        | \(\w+[ ]pid=\d+\)[ ]                                   # vLLM's and Ray's processes
        | \[?(?:\d{4}[-/])?(?:\d\d[-/]\d\d[T ])?\d\d:\d\d:\d\d[.,\d]*(?:Z|[+-]\d\d:?\d\d)?\]?(?:[ ][-|])?[ ]
        | \[?(?:TRACE|DEBUG|INFO|WARN|WARNING|ERROR)\]?:?(?:[ ]+[-|])?[ ]
        | \[[\w./-]+:\d+\][ ]                                    # a file and a line
    )+""",
    re.MULTILINE | re.VERBOSE,
)
_FENCE = re.compile(r"[ \t]*(`{3,}|~{3,})([\w+ -]*)")


def without_decoration(text: str) -> str:
    return _LINE_PREFIX.sub("", _COLOUR.sub("", text.replace("\r\n", "\n")))


def fenced_blocks(text: str) -> list[str]:
    """The contents of the Markdown code blocks. The last one need not be closed."""
    blocks: list[list[str]] = []
    opener = ""
    for line in text.split("\n"):
        fence = _FENCE.fullmatch(line)
        if fence and not opener:
            opener = fence[1]
            blocks.append([])
        elif fence and fence[1].startswith(opener) and not fence[2].strip():
            opener = ""
        elif opener:
            blocks[-1].append(line)
    return ["\n".join(lines) + "\n\n" for lines in blocks]
