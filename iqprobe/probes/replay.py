"""An archived failure, made ready to be sent again by `rerun` or `shrink`."""

import json
import math
import re
import shlex
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from iqprobe.core.errors import BadInput
from iqprobe.core.exchange import MaskedValue
from iqprobe.core.paths import as_text, dig, format_path
from iqprobe.inputs.payload import Payload, apply_setting, stored_payload
from iqprobe.probes.fault import Fault
from iqprobe.store.failures import Failure
from iqprobe.store.masking import SHORTEST_MASK, protect

_MASK = re.compile(rf"{re.escape(SHORTEST_MASK)}\**")


@dataclass(frozen=True, slots=True)
class Replay:
    failure: Failure
    payload: Payload
    fault: Fault

    @classmethod
    def of(cls, failure: Failure, settings: Sequence[str] = ()) -> "Replay":
        """`settings` give the masked values, as PATH=VALUE.

        They never come from the environment, since the file may be a stranger's, and could ask for any secret.
        """
        payload = stored_payload(failure.exchange, failure.path)
        missing = [masked for masked in failure.masked if not _fill(payload, masked, settings)]
        if missing:
            raise _missing_values_error(failure, missing)
        fault = Fault.of(failure)
        payload.expect = fault.expect
        return cls(failure, payload, fault)


def tries_to_see(rate: float, confidence: float) -> int:
    """How many tries show a fault of this rate at least once, with this confidence."""
    return 1 if rate >= 1 else math.ceil(math.log1p(-confidence) / math.log1p(-rate))


def check_settings(settings: Sequence[str], failures: Iterable[Failure]) -> None:
    """Any other change would make it another request, and its result would say nothing about the failure."""
    prefixes = tuple(_prefix(masked) for failure in failures for masked in failure.masked)
    for position, setting in enumerate(settings, 1):
        if not setting.startswith(prefixes):
            raise BadInput(
                f"--set number {position} does not name a value that is masked in a stored request",  # it may be a key
                "Leave --set out to see which values are masked. To change a request, use `iqprobe tool-probe --set`.",
            )


def _prefix(masked: MaskedValue) -> str:
    return f"{format_path(masked.path)}="


def _fill(payload: Payload, masked: MaskedValue, settings: Sequence[str]) -> bool:
    """A value is the whole string, or only the secret in it. False if a secret is still missing afterwards."""
    prefix, text = _prefix(masked), as_text(dig(payload.request, *masked.path))
    values = [setting.removeprefix(prefix) for setting in settings if setting.startswith(prefix)]
    for value in filter(None, values):  # an empty one is usually a variable that is not set
        if SHORTEST_MASK not in text:
            break
        before, *_, after = _MASK.split(text)
        if value.startswith(before) and value.endswith(after):
            secret = value.removeprefix(before).removesuffix(after)
            protect(secret)
            apply_setting(payload, prefix + json.dumps(value))
            return bool(secret.strip("*"))
        protect(value)
        text = _with_secret(text, value)
        apply_setting(payload, prefix + json.dumps(text))
    return SHORTEST_MASK not in text


def _with_secret(text: str, secret: str) -> str:
    """A mask is as long as its secret, which tells several in one string apart. A new key may have another length."""
    masks = set(_MASK.findall(text))
    own_mask = masks.pop() if len(masks) == 1 else "*" * len(secret)
    return _MASK.sub(lambda mask: secret if mask[0] == own_mask else mask[0], text)


def _missing_values_error(failure: Failure, missing: list[MaskedValue]) -> BadInput:
    places = ", ".join(map(_describe, missing))
    options = shlex.join(word for masked in missing for word in ("--set", f"{_prefix(masked)}VALUE"))
    return BadInput(
        f"{failure.path} can't be sent as it is, because a secret in its request is masked: {places}",
        f"If you trust the file, give the secret with {options}. It will be sent to the endpoint.",
    )


def _describe(masked: MaskedValue) -> str:
    path = format_path(masked.path)
    if masked.variable:
        return f"{path} (the file says that it came from the variable {masked.variable})"
    if masked.header:
        return f"{path} (the file says that it was also in the header {masked.header})"
    return path
