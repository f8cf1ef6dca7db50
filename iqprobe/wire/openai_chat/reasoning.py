"""Put together the signed reasoning that gateways stream in fragments and want back whole."""

from typing import Any

from iqprobe.core.paths import as_count, as_dict, as_text

_DETAIL_TEXT_KEYS = {"reasoning.text": "text", "reasoning.summary": "summary"}


def merge_fragments(key: str, fragments: list[Any]) -> list[Any]:
    """The list that an unstreamed message would have under `key`."""
    if key == "reasoning_details":
        return _merged_details(fragments)
    return _merged_thinking_blocks(fragments) if key == "thinking_blocks" else fragments


def joined_text_key(key: str, fragment: Any) -> str | None:
    """Where a fragment of the list under `key` has text that is joined to that of the next fragment like it."""
    if not isinstance(fragment, dict):
        return None
    if key == "reasoning_details":
        return _DETAIL_TEXT_KEYS.get(as_text(fragment.get("type")))
    is_open_thought = key == "thinking_blocks" and fragment.get("type") == "thinking" and not fragment.get("signature")
    return "thinking" if is_open_thought else None


def _merged_details(details: list[Any]) -> list[Any]:
    """OpenRouter's form, in which neighbouring entries of one type and index are one thought."""
    runs: list[list[dict[str, Any]]] = []
    for detail in map(as_dict, details):
        is_text = as_text(detail.get("type")) in _DETAIL_TEXT_KEYS
        if runs and is_text and all(runs[-1][0].get(key) == detail.get(key) for key in ("type", "index")):
            runs[-1].append(detail)
        else:
            runs.append([detail])
    return [
        run[0]
        | {key: value for detail in run for key, value in detail.items() if value}
        | {key: text for key in _DETAIL_TEXT_KEYS.values() if (text := "".join(as_text(part.get(key)) for part in run))}
        for run in runs
    ]


def _merged_thinking_blocks(fragments: list[Any]) -> list[Any]:
    """LiteLLM's form. Fragments with the same index are one block. Without an index, a signature ends a block."""
    blocks: list[list[dict[str, Any]]] = []
    open_blocks: dict[int | None, list[dict[str, Any]]] = {}
    for fragment in map(as_dict, fragments):
        index = as_count(fragment.get("index"))
        if fragment.get("type", "thinking") != "thinking":  # a redacted block comes whole
            blocks.append([fragment])
            open_blocks.pop(None, None)
            continue
        if index not in open_blocks:
            open_blocks[index] = []
            blocks.append(open_blocks[index])
        open_blocks[index].append(fragment)
        if index is None and fragment.get("signature"):
            del open_blocks[None]
    return [_thinking_block(block) for block in blocks]


def _thinking_block(fragments: list[dict[str, Any]]) -> dict[str, Any]:
    block = fragments[0] | {key: value for fragment in fragments for key, value in fragment.items() if value}
    if len(fragments) > 1:
        *earlier, last = (as_text(fragment.get("thinking")) for fragment in fragments)
        text = "".join(earlier)
        # Some versions repeat the whole text beside the signature.
        is_repeated = fragments[-1].get("signature") and last == text
        block["thinking"] = text if is_repeated else text + last
    return block
