"""What the proxy concluded about each exchange, a line for each, so that a killed run keeps what it had."""

from pathlib import Path
from typing import NamedTuple

from iqprobe.core.finding import Finding
from iqprobe.core.jsontext import encode_json, json_or_none
from iqprobe.core.paths import as_count, as_dict, as_list, as_text
from iqprobe.core.result import Result
from iqprobe.store.files import read_bytes, storing
from iqprobe.store.masking import mask_json

VERDICTS = "verdicts.jsonl"


class Verdict(NamedTuple):
    conversation: int | None
    turn: int | None
    findings: list[Finding]


def append_verdict(folder: Path, result: Result) -> None:
    """`folder` is the exchange's. The line goes to the run around it."""
    findings = mask_json([finding.to_dict() for finding in result.findings])
    line = {"exchange": folder.name, "conversation": result.conversation, "turn": result.turn, "findings": findings}
    path = folder.parent / VERDICTS
    with storing(path), path.open("ab") as file:
        file.write(encode_json(line) + b"\n")


def read_verdicts(run: Path) -> dict[str, Verdict]:
    """By the name of the exchange's folder. A line that was cut off is left out."""
    if not (run / VERDICTS).is_file():
        return {}
    verdicts = {}
    for line in read_bytes(run / VERDICTS).splitlines():
        stored = as_dict(json_or_none(line.decode("utf-8-sig", "replace")))
        if name := as_text(stored.get("exchange")):
            findings = [Finding.from_dict(as_dict(finding)) for finding in as_list(stored.get("findings"))]
            verdicts[name] = Verdict(as_count(stored.get("conversation")), as_count(stored.get("turn")), findings)
    return verdicts
