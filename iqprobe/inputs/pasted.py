"""Remove what a terminal, a logger or a bug report puts around text."""

import re

_COLOUR = re.compile(r"\x1b\[[0-9;]*[A-Za-z]")
_LINE_PREFIX = re.compile(
    r"""^(?:
        >[ ]?                                                    # a Markdown quotation
        | \[pod/[\w./-]+\][ ]                                    # kubectl logs --prefix
        | \w{3}[ ]+\d+[ ][\d:]{8}[ ][\w.-]+[ ][\w.-]+\[\d+\]:[ ] # journalctl
        | [\w.]+:[\w<>]+:\d+[ ]-[ ]                              # loguru's module, function and line
        | [\w.]+[ ]-[ ](?=(?:DEBUG|INFO|WARNING|ERROR)[ ])       # a logger's name
        | [\w.-]+[ ]+\|[ ]                                       # docker compose
        | \(\w+[ ]pid=\d+\)[ ]                                   # vLLM's and Ray's processes
        | \[?(?:\d{4}[-/])?(?:\d\d[-/]\d\d[T ])?\d\d:\d\d:\d\d[.,\d]*(?:Z|[+-]\d\d:?\d\d)?\]?(?:[ ][-|])?[ ]
        | \[?(?:TRACE|DEBUG|INFO|WARN|WARNING|ERROR)\]?:?(?:[ ]+[-|])?[ ]
        | \[[\w./-]+:\d+\][ ]                                    # a file and a line
    )+""",
    re.MULTILINE | re.VERBOSE,
)
_BOXED_LINE = re.compile(r"^[ \t]*[│┃] (.*) [│┃] *$", re.MULTILINE)
_FENCE = re.compile(r"[ \t]*(`{3,}|~{3,})([\w+ -]*)")


def without_decoration(text: str) -> str:
    plain = _COLOUR.sub("", text.replace("\r\n", "\n"))
    return _LINE_PREFIX.sub("", _BOXED_LINE.sub(lambda boxed: boxed[1].rstrip(), plain))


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
    return [_with_events_apart("\n".join(lines)) + "\n\n" for lines in blocks]


def _with_events_apart(block: str) -> str:
    """People take the blank lines out of a stream to shorten their report, so their lack is no fault of the server."""
    return block if "\n\n" in block.strip() else re.sub(r"(?m)^(data:.*\n)(?=data:|event:)", r"\1\n", block)
