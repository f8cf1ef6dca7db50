"""What is worth comparing between two runs of doctor, and the small file that keeps it in git."""

import hashlib
import re
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import msgspec

from iqprobe.core.errors import BadInput
from iqprobe.core.paths import as_list, as_text, dig
from iqprobe.core.shapes import read_shape
from iqprobe.store.files import FORMAT, check_format, read_json, storing, write_json

KEY = "baseline"
_MONTH = r"(?:Jan|Feb|Mar|Apr|May|Jun|Jul|Aug|Sep|Oct|Nov|Dec)[a-z]*"
# Many templates write today's date into the prompt.
_DATE = re.compile(
    rf"\d{{4}}[-/年]\d\d?[-/月]\d\d?日?|\d\d?/\d\d?/\d{{4}}|\d\d? {_MONTH},? \d{{4}}|{_MONTH} \d\d?, \d{{4}}"
    r"|\d\d:\d\d(?::\d\d)?|\b(?:Mon|Tues|Wednes|Thurs|Fri|Satur|Sun)day\b"
)


class Snapshot(msgspec.Struct, frozen=True, omit_defaults=True):
    """One diagnosis, without anything that differs by chance. None stands for what is not known."""

    verdict: str
    endpoint: str = ""
    agent: str = ""
    cause: str = ""
    checks: dict[str, str] = {}  # the status, and after it the code if the check did not pass
    warnings: list[str] = []
    abilities: dict[str, bool | None] = {}
    server: str | None = None
    server_version: str | None = None
    model: str | None = None
    protocol: str | None = None
    context: int | None = None
    prompt_tokens: int | None = None
    prompt_digest: str | None = None
    prompt: str | None = None  # a baseline leaves it out, since a server may add text of its own

    @property
    def key(self) -> tuple[str, str]:
        return self.endpoint, self.agent


def snapshot_of(report: dict[str, Any], source: object) -> Snapshot:
    """From the JSON object of a diagnosis."""
    plain = (
        "verdict",
        "endpoint",
        "agent",
        "server",
        "server_version",
        "model",
        "protocol",
        "context",
        "prompt_tokens",
    )
    fields: dict[str, Any] = {key: report[key] for key in plain if report.get(key) is not None}
    findings = as_list(report.get("findings"))
    fields["cause"] = as_text(dig(report, "cause", "code"))
    checks = {as_text(dig(check, "name")): _check_state(check) for check in as_list(report.get("checks"))}
    fields["checks"] = {name: state for name, state in checks.items() if name not in as_list(report.get("left_out"))}
    fields["warnings"] = sorted({as_text(dig(each, "code")) for each in findings if dig(each, "level") == "warning"})
    fields["abilities"] = {as_text(dig(one, "name")): dig(one, "works") for one in as_list(report.get("abilities"))}
    if prompt := _DATE.sub("DATE", as_text(report.get("prompt"))):
        fields["prompt"] = prompt
        fields["prompt_digest"] = hashlib.sha256(prompt.encode("utf-8", "surrogatepass")).hexdigest()[:16]
    return read_shape(fields, Snapshot, source)


def _check_state(check: Any) -> str:
    status = as_text(dig(check, "status"))
    return f"{status} {as_text(dig(check, 'detail'))}".strip() if status in ("fail", "inconclusive") else status


def read_baseline(path: Path) -> list[Snapshot]:
    stored = check_format(read_json(path), path)
    if KEY not in stored:
        raise BadInput(f"{path} is not a baseline", "`iqprobe doctor --save-baseline FILE` makes one.")
    return read_shape(stored[KEY], list[Snapshot], path)


def write_baseline(path: Path, snapshots: Iterable[Snapshot]) -> None:
    """What was not tested this time keeps its earlier entry."""
    entries = {snapshot.key: snapshot for snapshot in (read_baseline(path) if path.exists() else ())}
    for snapshot in snapshots:
        if snapshot.verdict != "inconclusive":
            entries[snapshot.key] = msgspec.structs.replace(snapshot, prompt=None)
    with storing(path):
        path.parent.mkdir(parents=True, exist_ok=True)
    write_json(path, {"format": FORMAT, KEY: msgspec.to_builtins(list(entries.values()))})
