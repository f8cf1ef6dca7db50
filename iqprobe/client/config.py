"""The user's `iqprobe.toml`."""

from pathlib import Path
from typing import Any

from iqprobe.checks.case import Rules
from iqprobe.core.catalog import CATALOG
from iqprobe.core.errors import BadInput
from iqprobe.dialects.rows import dialect_from_table
from iqprobe.store.files import read_text

CONFIG = Path("iqprobe.toml")
_SECTIONS = ("endpoints", "dialects")


def read_section(section: str) -> dict[str, dict[str, Any]]:
    """The `[section.NAME]` tables, by name."""
    if not CONFIG.exists():
        return {}
    import tomllib

    try:
        config = tomllib.loads(read_text(CONFIG))
    except tomllib.TOMLDecodeError as error:
        raise BadInput(f"{CONFIG} is not TOML: {error}") from None
    for name, tables in config.items():
        if name not in _SECTIONS or not isinstance(tables, dict) or not all(type(t) is dict for t in tables.values()):
            raise BadInput(f"{CONFIG}: {name!r} is not understood", "Use [endpoints.NAME] and [dialects.NAME] tables.")
    return config.get(section, {})  # type: ignore[no-any-return]


def read_rules(ignore: list[str], fail_on: list[str]) -> Rules:
    """Rules from the options, and from the file's own dialects."""
    levels: dict[str, Any] = {}
    for level, names in (("warning", ignore), ("error", fail_on)):
        for code in (part.strip().upper() for name in names for part in name.split(",")):
            if code not in CATALOG:
                raise BadInput(f"{code} is not a finding code", "`iqprobe explain` lists the codes.")
            if level == "warning" and CATALOG[code].untested:
                raise BadInput(f"{code} can't be ignored: it means that nothing was tested")
            if levels.setdefault(code, level) != level:
                raise BadInput(f"{code} is given to both --ignore and --fail-on")
    return Rules(levels, tuple(dialect_from_table(name, table) for name, table in read_section("dialects").items()))
