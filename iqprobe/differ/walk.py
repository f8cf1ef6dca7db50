"""Compare two documents field by field."""

import marshal
from collections import defaultdict
from collections.abc import Collection, Iterable
from itertools import count, takewhile, zip_longest
from typing import Any

from iqprobe.core.jsontext import type_name
from iqprobe.core.paths import FieldPath, as_text, dig, format_path
from iqprobe.differ.changes import Change, Kind

# The model's wording: it may be there or not, and differs between two requests.
_PROSE = frozenset({"content", "text", "reasoning", "reasoning_content", "thinking", "refusal"})
_PROSE_BLOCKS = frozenset({"text", "output_text", "thinking", "redacted_thinking", "reasoning", "message"})
# Lists that grow with the wording.
_GROWING = frozenset(
    {"logprobs", "token_ids", "prompt_token_ids", "context", "annotations", "citations", "search_results"}
    | {"prompt_logprobs", "reasoning_details", "summary", "groundingMetadata", "logprobsResult"}
)
# Values that differ on every request.
_VOLATILE = frozenset(
    {"id", "call_id", "request_id", "responseId", "created", "created_at", "completed_at", "createTime"}
    | {"system_fingerprint", "signature", "thoughtSignature", "thought_signature", "encrypted_content", "obfuscation"}
    | {"usage", "usageMetadata", "timings", "time_info", "stats", "x_groq", "eval_count", "prompt_eval_count"}
    | {"total_duration", "load_duration", "eval_duration", "prompt_eval_duration", "avgLogprobs"}
)
# Fields that come and go between two sendings of one request, and those that only a stream or only a body has.
_INCIDENTAL = frozenset({"thoughtSignature", "citationMetadata", "prompt_eval_count", "prompt_eval_duration"})
_OF_ONE_MODE = frozenset({"usage", "timings", "avgLogprobs", "completed_at"})
_SCALARS = frozenset({str, int, float, bool, type(None)})

Items = Iterable[tuple[int, Any, Any]]  # an index, and the item that each of two lists has there


class Arguments(dict[str, Any]):
    """A call's arguments, decoded so that a comparison or a JMESPath expression can look inside."""

    as_text = False


class Walk:
    def __init__(
        self,
        *,
        values: bool,
        mixed_modes: bool,
        prefix: str = "",
        settings: Collection[str] = (),
        booleans: bool = True,
    ) -> None:
        self.changes: list[Change] = []
        self._values = values
        self._mixed_modes = mixed_modes  # a stream leaves out the empty fields that a body has
        self._prefix = prefix
        self._settings = settings  # top-level fields that only repeat the request
        self._booleans = booleans  # without any, values that Python calls equal are equal in JSON too

    def compare(self, a: Any, b: Any, at: FieldPath = (), inside: bool = False, quiet: bool = False) -> None:
        """`inside` is true within arguments; `quiet`, within values that differ on every request."""
        kind = type(a)
        if kind is Arguments or type(b) is Arguments:
            if _wire_type(a) != _wire_type(b):
                self._add(at, "type", _wire_type(a), _wire_type(b), True)
            elif not (isinstance(a, dict) and isinstance(b, dict)):
                self._add(at, "type", _describe(a), _describe(b), True)
            if isinstance(a, dict) and isinstance(b, dict):
                self._objects(a, b, at, True, quiet)
        elif kind is not type(b) and type_name(a) != type_name(b):
            prose = not inside and bool(at) and at[-1] in _PROSE and {kind, type(b)} == {str, type(None)}
            if not prose:
                self._add(at, "type", type_name(a), type_name(b), True)
            elif self._values and (a or b):
                self._add(at, "value", a, b, False)
        elif kind is dict:
            self._objects(a, b, at, inside, quiet)
        elif kind is list:
            self._arrays(a, b, at, inside, quiet)
        elif self._values and not quiet and a != b:
            self._add(at, "value", a, b, False)

    def _objects(self, a: dict[str, Any], b: dict[str, Any], at: FieldPath, inside: bool, quiet: bool) -> None:
        same_keys = a.keys() == b.keys()
        if not same_keys and not (at and at[0] in self._settings) and self._moved(a, b, at, inside, quiet):
            return
        for key, before in a.items():
            if key not in b:
                self._presence((*at, key), "removed", before, inside)
                continue
            after = b[key]
            if before != after or (self._booleans and not _same_types(before, after)):
                self.compare(before, after, (*at, key), inside, quiet or (not inside and key in _VOLATILE))
        if not same_keys:
            for key, after in b.items():
                if key not in a:
                    self._presence((*at, key), "added", after, inside)

    def _presence(self, at: FieldPath, change: Kind, value: Any, inside: bool) -> None:
        if self._mixed_modes and not inside and (not value or at[-1] in ("index", "obfuscation")):
            return
        optional = inside or (at[-1] == "content" and not isinstance(value, list))
        optional = optional or (self._mixed_modes and at[-1] in _OF_ONE_MODE) or at[-1] in _INCIDENTAL
        optional = optional or "usageMetadata" in at[:-1]  # Gemini leaves out each count that is zero
        before, after = (None, value) if change == "added" else (value, None)
        self._add(at, change, before, after, not optional)

    def _moved(self, a: dict[str, Any], b: dict[str, Any], at: FieldPath, inside: bool, quiet: bool) -> bool:
        """Report a new or lost wrapper as one change, and go on comparing inside it."""
        for outer, plain, wrapped in ((b, a, True), (a, b, False)):
            if steps := _wrapper(outer, plain, plain.keys() - outer.keys()):
                here, there = self._path(at), self._path((*at, *steps))
                self.changes.append(Change(there, "moved", *((here, there) if wrapped else (there, here)), True))
                # Fields such as `id` may have stayed outside the wrapper.
                beside = {key: value for key, value in outer.items() if key != steps[0]}
                inner = dig(outer, *steps)
                stayed = {key: value for key, value in plain.items() if key in beside and key not in inner}
                went = {key: value for key, value in plain.items() if key not in stayed}
                if wrapped:
                    self._objects(stayed, beside, at, inside, quiet)
                    self._objects(went, inner, (*at, *steps), inside, quiet)
                else:
                    self._objects(beside, stayed, at, inside, quiet)
                    self._objects(inner, went, at, inside, quiet)
                return True
        return False

    def _arrays(self, a: list[Any], b: list[Any], at: FieldPath, inside: bool, quiet: bool) -> None:
        items = zip(count(), a, b, strict=False)
        if not inside and not _GROWING.isdisjoint(at):
            self.compare_growing(at, len(a), len(b), items, quiet)
        elif not inside and any(map(_is_prose_block, a + b)):
            self._blocks(a, b, at, quiet)
        else:
            if len(a) != len(b):
                self._add(at, "length", len(a), len(b), not inside)
            self._items(items, at, inside, quiet)

    def compare_growing(self, at: FieldPath, before: int, after: int, items: Items, quiet: bool = False) -> None:
        """Two lists that grow with the wording, of these lengths. The first item stands for the shape of all."""
        if before != after and self._values:
            self._add(at, "length", before, after, False)
        self._items(items if self._values else takewhile(lambda item: not item[0], items), at, False, quiet)

    def _items(self, items: Items, at: FieldPath, inside: bool, quiet: bool) -> None:
        for index, before, after in items:
            if before != after or (self._booleans and not _same_types(before, after)):
                self.compare(before, after, (*at, index), inside, quiet)

    def _blocks(self, a: list[Any], b: list[Any], at: FieldPath, quiet: bool) -> None:
        """Pair blocks of one kind, so that a sentence before a call does not shift everything after it."""
        kinds: dict[str, tuple[list[int], list[int]]] = defaultdict(lambda: ([], []))
        for side, blocks in enumerate((a, b)):
            for index, block in enumerate(blocks):
                kinds[_block_kind(block)][side].append(index)
        for kind, (left, right) in kinds.items():
            if len(left) != len(right) and kind not in _PROSE_BLOCKS:
                self._add(at, "length", len(left), len(right), True)
            for i, j in zip_longest(left, right):
                if i is not None and j is not None:
                    self.compare(a[i], b[j], (*at, j), False, quiet)
                elif self._values and j is None:
                    self._add((*at, i), "removed", a[i], None, False)
                elif self._values:
                    self._add((*at, j), "added", None, b[j], False)

    def _path(self, at: FieldPath) -> str:
        path = format_path(at)
        if not self._prefix:
            return path
        return self._prefix if not at else self._prefix + ("" if path.startswith("[") else ".") + path

    def _add(self, at: FieldPath, change: Kind, before: Any, after: Any, structural: bool) -> None:
        structural = structural and not (at and at[0] in self._settings)
        self.changes.append(Change(self._path(at), change, before, after, structural))


def _same_types(a: Any, b: Any) -> bool:
    """Of two values that Python calls equal, as it does 1 and true. If in doubt, False: the walk then decides."""
    if type(a) in _SCALARS:
        return type(a) is type(b)
    try:
        return marshal.dumps(a, 2) == marshal.dumps(b, 2)
    except ValueError:  # they hold Arguments
        return False


def _wrapper(outer: dict[str, Any], plain: Collection[str], lost: set[str], depth: int = 2) -> FieldPath:
    """The path in `outer` under which most of the `lost` fields, which only `plain` has at its top, now are."""
    for key, value in outer.items():
        if lost and key not in plain and isinstance(value, dict):
            if 2 * len(lost.intersection(value)) > len(lost):
                return (key,)
            if depth > 1 and (deeper := _wrapper(value, lost, lost, depth - 1)):
                return (key, *deeper)
    return ()


def _wire_type(value: Any) -> str:
    return ("string" if value.as_text else "object") if type(value) is Arguments else type_name(value)


def _describe(value: Any) -> str:
    return "string of JSON" if type(value) is Arguments else "string, not a JSON object"


def _block_kind(block: Any) -> str:
    if not isinstance(block, dict):
        return type_name(block)
    if "text" in block and "type" not in block:
        return "thinking" if block.get("thought") else "text"
    return as_text(block.get("type")) or ("functionCall" if "functionCall" in block else "part")


def _is_prose_block(block: Any) -> bool:
    return _block_kind(block) in _PROSE_BLOCKS
