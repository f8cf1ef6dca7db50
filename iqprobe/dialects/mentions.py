"""Tell a marker that is quoted or spoken of from one that begins a call which went wrong."""

from string import ascii_letters
from typing import NamedTuple

from iqprobe.dialects.forms import compiled
from iqprobe.dialects.index import Marker
from iqprobe.dialects.pieces import Broken, Source
from iqprobe.dialects.syntax import Syntax

_LONGEST_INLINE_CODE = 2000
_NEARBY = 2000
_SENTENCE_ENDS = (*".!?:;,)'\"*", *"。！？：；，）”")
# Up to the end of the text there are only more tags and a name.
_TRAILS_OFF = r"(?:\s*+(?:<[^<>\n]{0,120}+>?|[!-;=-~▁]{1,120}+(?![ ]))){0,6}+\s*+\Z"
_BODY_BEGINS = r"""\s*+(?:<(?!/)[^<>\n]{1,200}[>\n](?![ .,])|(?:\[\s*+)?\{\s*+["'])"""


class Quote(NamedTuple):
    """Code in prose."""

    end: int
    fenced: bool = False
    inside: int = 0  # where a fence's content begins
    closer: int = 0  # where its closing line does


def read_quote(source: Source, start: int) -> Quote:
    """The inline code or the fence that begins at `start`. A mark that opens neither quotes only itself."""
    text = source.text
    opener = compiled(r"(`++|~++)(?:[\w+#.\-]{0,30}+[ \t\r]*+\n)?").match(text, start)
    assert opener
    run, after = opener[1], opener.end(1)
    if len(run) < 3 or opener.end() == after:
        close = text.find(run, after, after + _LONGEST_INLINE_CODE)
        return Quote(after if close < 0 or text.find("\n", after, close) >= 0 else close + len(run))
    # A fence that is closed by a longer one is rare, so the search is shared by all lengths past six.
    closer = source.search(compiled(rf"(?m)^[ \t]*+{run[:6]}{run[0]}*+|{run[:6]}[ \t\r]*+$"), opener.end())
    if closer:
        return Quote(closer.end(), True, opener.end(), closer.start())
    return Quote(len(text) if source.cut else after, True, opener.end(), len(text))


def failed_call(source: Source, marker: Marker, start: int, opens_reply: bool) -> Broken | None:
    """A call's opening marker with nothing readable after it: broken if it stands as a call would, else a mention."""
    text = source.text
    begun = [(found.end(), syntax) for match, syntax in marker.beginnings if (found := match(text, start))]
    if not begun:
        return None
    after, syntax = max(begun, key=lambda entry: entry[0])
    ends_as_sentence = text[-200:].rstrip().endswith(_SENTENCE_ENDS)
    trails_off = compiled(_TRAILS_OFF).match(text, after) is not None and (source.cut or not ends_as_sentence)
    if not (
        trails_off
        or ((opens_reply or text[after : after + 1] in ascii_letters) and not ends_as_sentence)
        or compiled(_BODY_BEGINS).match(text, min(end for end, _ in begun))
        or _holds_an_attempt(source, after)
        or _stands_alone(source, syntax, start, after)
    ):
        return None
    cut = bool(trails_off) and not source.search(syntax.boundary, after)
    broken = source.broken(syntax, start, after, f"nothing that can be read follows {text[start:after].strip()}", cut)
    broken.marker_end = after
    if len({other.row.families for end, other in begun if end == after}) > 1:
        broken.row = None
    return broken


def _holds_an_attempt(source: Source, after: int) -> bool:
    """A tool's name follows the marker at once, or a word and the start of arguments do."""
    word = compiled(r"\n?([\w.\-]{1,200}+)([({]?)").match(source.text, after)
    return word is not None and (source.offers(word[1]) or bool(word[2]))


def _stands_alone(source: Source, syntax: Syntax, start: int, after: int) -> bool:
    """The markers and what they hold have their lines to themselves."""
    text = source.text
    if start and text[start - 1] not in "\n>":
        return False
    boundary = source.search(syntax.boundary, after)
    if not (boundary and boundary[1] and boundary.start() - after < _NEARBY):
        return text.startswith("\n", after)
    return compiled(r"[ \t\r]*+(?:[\n<]|\Z)").match(text, boundary.end()) is not None
