"""The manual's pages, and the examples in them."""

import re
from pathlib import Path

ROOT = Path(__file__).parents[2]
PAGES = {path.relative_to(ROOT).as_posix(): path for path in sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")])}


def read(page):
    return PAGES[page].read_text(encoding="utf-8")


def blocks(page, languages):
    return re.findall(rf"^```(?:{languages})\n(.*?)^```", read(page), re.M | re.S)


def commands(page):
    """Each command line, with the output that the page shows for it."""
    for block in blocks(page, "sh|console|text"):
        yield from re.findall(r"^(?:\$ )?iqprobe (.*)\n((?:(?!\$ |iqprobe ).*\n)*)", block, re.M)
