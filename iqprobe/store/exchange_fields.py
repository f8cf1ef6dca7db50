"""The facts about an exchange that a recording's meta.json and a failure file both hold."""

from dataclasses import asdict, dataclass, fields
from pathlib import Path
from typing import Any

from iqprobe.core.exchange import Ending, Exchange, Expect, MaskedValue
from iqprobe.core.paths import as_text, dig, leaves
from iqprobe.core.shapes import read_shape
from iqprobe.store.masking import SHORTEST_MASK, Masker


@dataclass(slots=True)
class _ExchangeFields:
    """Each is a field of Exchange. A file may leave any of them out."""

    url: str | None = None
    ending: Ending | None = None
    detail: str | None = None
    model: str | None = None
    protocol: str | None = None
    server: str | None = None
    expect: Expect | None = None
    expect_text: str | None = None
    status: int | None = None
    seconds: float | None = None
    stream: bool | None = None
    headers: dict[str, Any] | None = None
    arrivals: list[tuple[float, int]] | None = None
    masked: list[MaskedValue] | None = None
    body_masked: bool | None = None


_NAMES = [field.name for field in fields(_ExchangeFields)]


def stored_fields(
    exchange: Exchange, masker: Masker, masked: list[MaskedValue], *, body_masked: bool
) -> dict[str, Any]:
    """Only text from outside is masked, so that no secret can spoil a value that iqprobe must read back."""
    return {name: getattr(exchange, name) for name in _NAMES} | {
        "url": exchange.url and masker.mask_url(exchange.url),
        "detail": masker.mask_text(exchange.detail),
        "model": exchange.model and masker.mask_text(exchange.model),
        "expect_text": exchange.expect_text and masker.mask_text(exchange.expect_text),
        "headers": masker.mask_headers(exchange.headers.items()),
        "masked": [asdict(value) for value in masked],
        "body_masked": body_masked,
    }


def restore_fields(exchange: Exchange, stored: dict[str, Any], path: Path) -> None:
    read = read_shape(stored, _ExchangeFields, path)
    for name in _NAMES:
        if (value := getattr(read, name)) is not None:
            setattr(exchange, name, value)
    exchange.headers = {name.lower(): str(value) for name, value in exchange.headers.items()}
    if exchange.ending != "complete" and read.status is None:
        exchange.status = None


def still_masked(exchange: Exchange) -> list[MaskedValue]:
    """The masked values that nobody has filled in since. An older file lists none, so asterisks alone count too."""
    listed = {value.path: value for value in exchange.masked}
    unfilled = [value for path, value in listed.items() if SHORTEST_MASK in as_text(dig(exchange.request, *path))]
    for path, value in leaves(exchange.request):
        is_all_masked = SHORTEST_MASK in as_text(value) and not value.removeprefix("Bearer ").strip("*")
        if is_all_masked and path not in listed and path[-1:] not in (("content",), ("text",)):
            unfilled.append(MaskedValue(path))
    return unfilled
