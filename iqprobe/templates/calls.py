"""How a template writes a call's values and a tool's result, and what it damages on the way."""

import re
from typing import NamedTuple

from iqprobe.core.jsontext import dump_json
from iqprobe.prompts.markers import MARKER, after, between
from iqprobe.templates.facts import QUOTED_KEY
from iqprobe.templates.scene import CALLS, IDS, KEYS, NAMES, QUESTION, RESULTS, VALUES, Scene, parameter, tool

_ENTITY = re.compile(r"&(?:lt|gt|amp|quot|#\d+);")
_HTML = '<b>&"'
_LONG = "word " * 4000


class CallStyle(NamedTuple):
    example: str
    raw_strings: bool  # a string is written with no escaping
    untyped: bool  # "123" and 123 are written alike
    value_end: str | None  # the marker that a raw string can't hold
    true: str
    null: str | None  # None if a null argument is left out
    name_from_id: bool  # the tool's name reaches the prompt only inside the call's id
    double_encoded: bool
    python_in_json: bool


def measure_calls(scene: Scene) -> CallStyle:
    def written(value: object) -> str:
        return after(scene.text(scene.loop([(NAMES[0], {KEYS[0]: value, KEYS[1]: VALUES[1]})])), QUESTION)

    def spelling(value: object, words: str) -> str | None:
        found = re.search(words, between(written(value), KEYS[0], KEYS[1]), re.IGNORECASE)
        return found[0] if found else None

    tricky = f'{VALUES[0]}"\\\n{VALUES[0]}'
    closer = MARKER.match(after(text := written(tricky), VALUES[0]).lstrip())
    history = after(scene.text(scene.loop()), QUESTION).partition(RESULTS[0])[0]
    return CallStyle(
        example=_example(scene),
        raw_strings=tricky in text,
        untyped=written("123") == written(123),
        value_end=closer[0] if closer and tricky in text else None,
        true=spelling(True, "true") or "true",
        null=spelling(None, "null|none"),
        name_from_id=NAMES[0] not in history and IDS[0] in history,
        double_encoded=bool(QUOTED_KEY.search(history)),
        python_in_json=f'"{NAMES[0]}"' in history and f"{{'{KEYS[0]}':" in history,
    )


def _example(scene: Scene) -> str:
    declared = tool("get_time", {"city": parameter("string")})
    written = scene.calls_written([("get_time", {"city": "Lima"})], [declared]).replace(IDS[0], "ID")
    trimmed = scene.without_end_of_turn(written)
    return written if trimmed[-1:].isalnum() else trimmed


def damage_to_calls(scene: Scene) -> list[str]:
    """Each way in which a call in the history comes out other than it went in."""

    def written(value: object) -> str | None:
        return scene.show(scene.loop([(NAMES[0], {KEYS[0]: VALUES[0], KEYS[1]: value})]))

    history = after(scene.text(scene.loop()), QUESTION).partition(RESULTS[0])[0]
    damage = [] if NAMES[0] in history or IDS[0] in history else ["a call loses its tool's name"]
    if KEYS[0] not in history:
        damage.append("arguments lose their names")
    usual = scene.text(scene.loop())
    if VALUES[1] not in (written(VALUES[1]) or VALUES[1]):
        return [*damage, "arguments after the first are dropped"]
    if dropped := [dump_json(value) for value in (False, 0) if written(value) in (usual, written(""))]:
        damage.append(f"an argument that is {' or '.join(dropped)} is dropped")
    if VALUES[1] not in (written([{"inner": VALUES[1]}]) or VALUES[1]):
        damage.append("nested values in arguments are dropped")
    return damage + _damage_to_text("an argument", written(_HTML), written(_LONG + VALUES[1]), VALUES[1], usual)


def damage_to_results(scene: Scene, parallel: bool) -> list[str]:
    html, long = (scene.show(scene.loop(results=[text])) for text in (_HTML, _LONG + RESULTS[0]))
    damage = _damage_to_text("a result", html, long, RESULTS[0], scene.text(scene.loop()))
    if parallel and not all(result in scene.text(scene.loop(CALLS)) for result in RESULTS):
        damage.append("of two results, only one reaches the prompt")
    return damage


def _damage_to_text(what: str, html: str | None, long: str | None, last_word: str, usual: str) -> list[str]:
    damage = []
    if html and len(_ENTITY.findall(html)) > len(_ENTITY.findall(usual)):
        damage.append(f"<, & and quotes in {what} are escaped as HTML")
    if long and last_word not in long:
        damage.append(f"{what} of {len(_LONG):,} characters is cut short")
    return damage
