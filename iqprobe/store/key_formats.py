"""Know a key by its look alone, in a single value or anywhere in a text."""

import re
from collections.abc import Iterator
from functools import lru_cache
from itertools import pairwise

from iqprobe.core.paths import Span

_PLACEHOLDER = re.compile(
    r"(sk-)?(x+|\*+|\d{1,11}|0+|dummy|placeholder|changeme|anything|required|lm-?studio"
    r"|(your[-_])?api[-_]?key([-_]here)?|no[-_]?key([-_](required|needed))?|not[-_]?(needed|required|used))"
    r"|\$\{\w+\}|\$[A-Z_]+|<[\w |/-]+>"
    # Default passwords and words of the protocols, which ordinary bodies are full of.
    r"|password|postgres|localhost|disabled|undefined|anthropic|assistant|function|arguments|messages|complete",
    re.IGNORECASE,
)
_KEY_CHARACTERS = re.compile(r"[\w.+/=~-]{16,}", re.ASCII)
_UUID = re.compile(r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}", re.IGNORECASE)
_CACHED_BYTES = 1024  # every request of a run repeats the same headers, URL and short texts

# Most keys lie in a long word: an unbroken run of these characters. Ordinary text has few such words.
_IN_WORD = bytes(ord("w") if re.match(rb"[\w.+/=~-]", bytes([byte])) else ord(" ") for byte in range(256))
_LONG_WORD = re.compile(b"w" * 16 + b"w*")
_LONGEST_NAME = 24  # bytes between the start of a name, such as access_key, and its value

# The prefix of each provider's keys, and a pattern for the rest.
_FORMATS = {
    b"sk-": rb"(?=[\w-]{0,200}?(?:[\dA-Z]|[a-z]{16}))[\w-]{16,}",  # OpenAI, Anthropic, DeepSeek and many more
    b"sk_": rb"(?:live_|test_)?[A-Za-z0-9]{24,}",  # Stripe
    b"gsk_": rb"[A-Za-z0-9]{20,}",  # Groq
    b"xai-": rb"[A-Za-z0-9]{20,}",
    b"pplx-": rb"[A-Za-z0-9]{20,}",  # Perplexity
    b"nvapi-": rb"[\w-]{30,}",  # NVIDIA
    b"hf_": rb"[A-Za-z0-9]{30,}",  # Hugging Face
    b"AIza": rb"[\w-]{30,}",  # Google
    b"ya29.": rb"[\w.-]{30,}",  # Google OAuth
    b"gh": rb"[pousr]_[A-Za-z0-9]{30,}",  # GitHub
    b"github_pat_": rb"\w{30,}",
    b"glpat-": rb"[\w-]{20,}",  # GitLab
    b"xox": rb"[abeprs]-\d[\w-]{15,}",  # Slack
    b"AKIA": rb"[A-Z0-9]{16}(?![A-Za-z0-9+/])",  # AWS
    b"eyJ": rb"[\w-]{10,500}+\.eyJ[\w-]{10,}+\.[\w-]{10,}",  # a JSON Web Token
}
# Text that gives a key away, and a pattern for what follows, whose group is the key.
_CONTEXTS = {
    b"://": rb"[\w.%-]{0,100}+:([\w.%+~!$*=-]{6,200}+)@",
    b"PRIVATE KEY-----": rb"(?:\s|\\+[rn])++((?:[A-Za-z0-9+/=\s]++|\\+[rn/])++)(?=-----END)",
}
_BEARER = rb"Bearer ((?=[\w.+/~-]{0,200}\d)[\w.+/~-]{20,}=*)"
# The end of a name in lower case, and a pattern for what may not, or must, come before it.
_NAMES = {
    b"key": rb"(?:(?<=apikey)|(?<=api[_-]key)|(?<=(?:access|secret|master)[_-]key)|(?<=[?&]key))",
    b"token": rb"(?<!(?:page|next|sync)[_-]token)(?<!(?:page|next|sync)token)",
    b"secret": rb"",
    b"password": rb"",
}
# As in api_key=..., "api_key": "..." and the same with escaped quotes.
_ASSIGNED_VALUE = rb"""\\{0,3}["']? ?[:=] ?\\{0,3}["']?([\w.+/=~-]{16,500})"""


def is_placeholder(value: str) -> bool:
    """A value such as EMPTY guards nothing, and masking it would corrupt bodies that hold the word."""
    return len(value) < (8 if value.isalpha() else 6) or bool(_PLACEHOLDER.fullmatch(value))


def is_uuid(value: str) -> bool:
    return bool(_UUID.fullmatch(value))


def looks_like_key(value: str) -> bool:
    """Whether some part of it is random. The parts of a name such as Qwen2.5-72B-Instruct are words and numbers."""
    if not _KEY_CHARACTERS.fullmatch(value):
        return False
    return value.startswith("sk-") or is_uuid(value) or any(map(_is_random, re.split(r"[\W_]", value[:500])))


def _is_random(part: str) -> bool:
    digit_changes = sum(left.isdigit() != right.isdigit() for left, right in pairwise(part))
    case_changes = sum(left.islower() and right.isupper() for left, right in pairwise(part))
    is_long_and_mixed = len(part) >= 16 and (digit_changes > 0 or case_changes >= 5)
    return is_long_and_mixed or (len(part) >= 8 and digit_changes >= 3)


def looks_like_password(value: str) -> bool:
    """Weaker than the look of a key, so it counts only under a name that says "credential"."""
    return looks_like_key(value) or (" " not in value and any(map(str.isdigit, value)))


def key_spans(data: bytes) -> list[Span]:
    """Where a text has keys in a provider's well-known format, or keys that the text before them gives away."""
    return list(_cached_spans(data)) if len(data) <= _CACHED_BYTES else _find_spans(data)


@lru_cache(maxsize=256)
def _cached_spans(data: bytes) -> tuple[Span, ...]:
    return tuple(_find_spans(data))


def _find_spans(data: bytes) -> list[Span]:
    spans = list(_in_contexts(data))
    # Each pattern takes a pass over the text. So they are first tried on its long words, which are a small part of it.
    if (long_words := _long_words(data)) and any(_in_words(long_words)):
        spans += _in_words(data)
    return [(start, end) for start, end in spans if not is_placeholder(data[start:end].decode())]


def _long_words(data: bytes) -> bytes:
    """Each with enough of the text before it to hold a name."""
    parts, previous_end = [], 0
    for word in _LONG_WORD.finditer(data.translate(_IN_WORD)):
        start, end = word.span()
        if start - _LONGEST_NAME > previous_end:
            parts.append(b"\n")
            previous_end = start - _LONGEST_NAME
        parts.append(data[previous_end:end])
        previous_end = end
    return b"".join(parts)


def _in_contexts(data: bytes) -> Iterator[Span]:
    for context, rest in _CONTEXTS.items():
        if context in data:
            yield from (found.span(1) for found in re.finditer(context + rest, data))


def _in_words(data: bytes) -> Iterator[Span]:
    # Looking for fixed text is many times faster than one pattern with alternatives, and compiles few patterns.
    for prefix, rest in _FORMATS.items():
        if prefix in data:
            start = re.escape(prefix)
            begins_a_word = rb"(?:(?<![A-Za-z0-9]%b)|(?<=\\[nrt]%b))" % (start, start)
            yield from (found.span() for found in re.finditer(start + begins_a_word + rest, data))
    yield from (found.span(1) for found in re.finditer(_BEARER, data))
    lowered = data.lower()
    for name, before in _NAMES.items():
        if name in lowered:
            spans = (found.span(1) for found in re.finditer(name + before + _ASSIGNED_VALUE, lowered))
            yield from ((start, end) for start, end in spans if looks_like_key(data[start:end].decode()))
