"""Find the first of several servers or gateways whose signs show."""

from collections.abc import Iterable, Mapping
from typing import Any, Protocol, TypeVar

from iqprobe.core.paths import as_dict, as_text, dig
from iqprobe.servers.hosting import host_of
from iqprobe.servers.server import Signs


class _HasSigns(Protocol):
    signs: Signs


T = TypeVar("T", bound=_HasSigns)


def at_host(candidates: Iterable[T], url: str | None) -> T | None:
    host = "." + host_of(url)
    return next((each for each in candidates if each.signs.host and host.endswith("." + each.signs.host)), None)


def showing_in(candidates: Iterable[T], document: Any, headers: Mapping[str, str]) -> T | None:
    fields = as_dict(document)
    error = as_text(dig(fields, "error", "message") or fields.get("error") or fields.get("message"))
    return next((each for each in candidates if each.signs.show_in(fields, headers, error)), None)
