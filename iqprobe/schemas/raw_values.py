"""Give a value that arrived as raw text the type that its schema declares."""

import re
from collections.abc import Mapping
from typing import Any, TypeAlias

from iqprobe.core.literal import LiteralError, read_whole
from iqprobe.core.paths import as_dict, as_list, as_text, dig

# Raw text, or the keys and values of tags that nest.
Tree: TypeAlias = str | list[tuple[str, "Tree"]]

_TYPES: dict[str, tuple[type, ...]] = {
    **dict.fromkeys(("string", "str", "text"), (str,)),
    **dict.fromkeys(("integer", "int", "long"), (int,)),
    **dict.fromkeys(("number", "float", "double"), (int, float)),
    **dict.fromkeys(("boolean", "bool"), (bool,)),
    **dict.fromkeys(("array", "list", "tuple"), (list,)),
    **dict.fromkeys(("object", "dict"), (dict,)),
    "null": (type(None),),
}
_WORDS = {"true": True, "false": False, "null": None}
_LITERAL_STARTS = frozenset("-+.0123456789[{(\"'")
_PYTHON_REPAIRS = frozenset({"single quotes", "Python literals"})
_COMBINERS = frozenset({"$ref", "allOf", "anyOf", "oneOf"})
_DEEPEST = 50  # references and branches followed
_UNREADABLE: Any = object()


def type_arguments(
    raw: Mapping[str, Tree], schema: Any, guessed: list[str] | None = None, prefer_literal: bool = True
) -> dict[str, Any]:
    """Each value as the literal that it spells if the schema allows that, else as text.

    A value with no schema is JSON if it parses, and its key is then added to `guessed`. Without `prefer_literal`,
    text stays text wherever the schema allows it to.
    """
    return _type_members(raw, schema, schema, [] if guessed is None else guessed, prefer_literal)


def type_as_declared(text: str, declared: str) -> Any:
    """A value whose type came with it: a type's name, or "true" or "false" for whether it is a string."""
    if declared == "true" or _TYPES.get(declared.lower()) == (str,):
        return text
    value, _ = _literal(text)
    return text if value is _UNREADABLE else value


def _type_members(
    raw: Mapping[str, Tree], schema: Any, root: Any, guessed: list[str], prefer_literal: bool
) -> dict[str, Any]:
    properties = schema.get("properties") if isinstance(schema, dict) else None
    plain = schema is None or (isinstance(properties, dict) and _COMBINERS.isdisjoint(schema))
    typed = {}
    for key, tree in raw.items():
        member = properties.get(key) if plain and properties else None
        if member is None and schema is not None:
            member = _Members(root, key, raw).of(schema)
        if not isinstance(tree, str):
            typed[key] = _type_tree(tree, member, root, guessed)
        elif isinstance(member, dict) and member.get("type") == "string" and "nullable" not in member:
            typed[key] = tree
        else:
            typed[key], is_guess = _type_text(tree, member, root, prefer_literal)
            if is_guess:
                guessed.append(key)
    return typed


def _type_text(text: str, schema: Any, root: Any, prefer_literal: bool = True) -> tuple[Any, bool]:
    """The value, and whether its type is a guess."""
    value, spelling = _literal(text)
    if value is _UNREADABLE:
        return text, False
    for exact in (True, False):
        as_literal = _allows(value, schema, root, exact)
        if as_literal is None:
            plausible = spelling == "json" or (spelling == "python" and isinstance(value, str | list | dict))
            return (value, True) if plausible and prefer_literal else (text, False)
        if as_literal and spelling != "loose" and prefer_literal and not isinstance(value, str):
            return value, False
        if _allows(text, schema, root, exact):
            return text, False
        if as_literal:
            return value, False
    return text, False


def _literal(text: str) -> tuple[Any, str]:
    """The value that a text spells, and how: as "json", as "python", or in a "loose" way that needs a schema."""
    text = text.strip()
    if text[:1] not in _LITERAL_STARTS:
        word = text[:6].lower()
        if text == "None" or word in _WORDS:
            return _WORDS.get(word), "json" if text == word else "python" if text.istitle() else "loose"
        return _UNREADABLE, ""
    try:
        value, _, repairs = read_whole(text)
    except LiteralError:
        return _UNREADABLE, ""
    if not repairs:
        return value, "json"
    kinds = {repair.what for repair in repairs}
    if "comment" in kinds and not isinstance(value, list | dict):
        return _UNREADABLE, ""
    return value, "python" if kinds <= _PYTHON_REPAIRS and text[0] != "(" else "loose"


def _type_tree(members: list[tuple[str, Tree]], schema: Any, root: Any, guessed: list[str]) -> Any:
    as_array, as_object = _allows([], schema, root, False), _allows({}, schema, root, False)
    if not members:  # an empty tag
        return "" if _allows("", schema, root, False) is not False else [] if as_array else {} if as_object else ""
    if as_object is not False and not (as_array is not False and all(key == "item" for key, _ in members)):
        return _type_members(dict(members), schema, root, guessed, True)
    items = []
    for index, (key, tree) in enumerate(members):
        item = _Members(root, index, {}).of(schema)
        items.append(_type_members({key: tree}, {"properties": {key: item or {}}}, root, guessed, True)[key])
    return items


def _resolve(schema: dict[str, Any], root: Any) -> Any:
    """What a local `$ref` points to. Nothing is fetched."""
    reference = as_text(schema.get("$ref"))
    if reference != "#" and not reference.startswith("#/"):
        return None
    from urllib.parse import unquote

    for step in unquote(reference).split("/")[1:]:
        key = step.replace("~1", "/").replace("~0", "~")
        root = dig(root, int(key) if isinstance(root, list) and re.fullmatch("[0-9]{1,9}", key) else key)
    return root


def _allows(
    value: Any, schema: Any, root: Any, exact: bool, seen: dict[int, bool | None] | None = None, depth: int = 0
) -> bool | None:
    """Whether a schema allows a value's type, or if `exact` its listed values. None if it says nothing of either."""
    if not isinstance(schema, dict) or depth > _DEEPEST:
        return None
    if value is None and schema.get("nullable") is True:
        return True
    verdict = _allows_here(value, schema, exact)
    if verdict is False or _COMBINERS.isdisjoint(schema):
        return verdict
    seen = {} if seen is None else seen
    if id(schema) not in seen:
        seen[id(schema)] = None  # what a cycle finds
        verdicts: list[bool | None] = [verdict]
        for part in (_resolve(schema, root), *as_list(schema.get("allOf"))):
            verdicts.append(_allows(value, part, root, exact, seen, depth + 1))
        for branches in filter(None, (as_list(schema.get("anyOf")), as_list(schema.get("oneOf")))):
            found = [_allows(value, branch, root, exact, seen, depth + 1) for branch in branches]
            verdicts.append(True if True in found else None if None in found else False)
        seen[id(schema)] = False if False in verdicts else True if True in verdicts else None
    return seen[id(schema)]


def _allows_here(value: Any, schema: dict[str, Any], exact: bool) -> bool | None:
    listed = [schema["const"]] if "const" in schema else schema.get("enum")
    if listed and isinstance(listed, list):
        alike = [entry for entry in listed if _kind(entry) is _kind(value)]
        return value in alike if exact else bool(alike)
    declared = schema.get("type")
    if declared is None:
        implied = dict if "properties" in schema else list if "items" in schema else None
        return isinstance(value, implied) if implied else None
    kind = int if isinstance(value, float) and value.is_integer() else type(value)
    verdict = None
    for name in declared if isinstance(declared, list) else (declared,):
        if types := _TYPES.get(as_text(name).lower()):
            if kind in types:
                return True
            verdict = False
    return verdict


def _kind(value: Any) -> type:
    return float if type(value) is int else type(value)


class _Members:
    """Finds the schema of one key or index, through references and the branches that its siblings leave open."""

    def __init__(self, root: Any, key: str | int, siblings: Mapping[str, Tree]) -> None:
        self._root, self._key, self._siblings = root, key, siblings
        self._seen: dict[int, Any] = {}

    def of(self, schema: Any, depth: int = 0) -> Any:
        if not isinstance(schema, dict) or depth > _DEEPEST:
            return None
        if id(schema) not in self._seen:
            self._seen[id(schema)] = None
            parts = [self._own(schema)]
            parts += (
                self.of(part, depth + 1) for part in (_resolve(schema, self._root), *as_list(schema.get("allOf")))
            )
            for branches in (as_list(schema.get("anyOf")), as_list(schema.get("oneOf"))):
                open_branches = [branch for branch in branches if self._is_open(branch)] or branches
                options = [found for branch in open_branches if (found := self.of(branch, depth + 1))]
                parts.append({"anyOf": options} if options else None)
            parts = list(filter(None, parts))
            self._seen[id(schema)] = {"allOf": parts} if len(parts) > 1 else parts[0] if parts else None
        return self._seen[id(schema)]

    def _own(self, schema: dict[str, Any]) -> Any:
        if isinstance(self._key, int):
            return dig(schema, "prefixItems", self._key) or as_dict(schema.get("items"))
        return dig(schema, "properties", self._key) or as_dict(schema.get("additionalProperties"))

    def _is_open(self, branch: Any) -> bool:
        """A branch is ruled out by a required key that is absent, or a sibling that it does not allow."""
        branch = as_dict(branch)
        branch = as_dict(_resolve(branch, self._root)) | branch
        if self._siblings and any(as_text(key) not in self._siblings for key in as_list(branch.get("required"))):
            return False
        for key, member in as_dict(branch.get("properties")).items():
            text = self._siblings.get(key)
            if isinstance(text, str) and ("const" in as_dict(member) or "enum" in as_dict(member)):
                value, _ = _type_text(text, member, self._root)
                if _allows(value, member, self._root, True) is False:
                    return False
        return True
