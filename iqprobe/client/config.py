"""The user's `iqprobe.toml`."""

import os
from pathlib import Path
from typing import TYPE_CHECKING, Any

from iqprobe.checks.case import Rules
from iqprobe.core.catalog import CATALOG
from iqprobe.core.code import Level
from iqprobe.core.errors import BadInput
from iqprobe.core.paths import as_text
from iqprobe.core.shapes import read_shape
from iqprobe.servers.known import configured_dialect
from iqprobe.store.files import read_text
from iqprobe.store.masking import protect

if TYPE_CHECKING:
    from iqprobe.client.config_shapes import EndpointTable

CONFIG = Path("iqprobe.toml")


def read_section(section: str) -> dict[str, dict[str, Any]]:
    """The `[section.NAME]` tables, by name."""
    if not CONFIG.exists():
        return {}
    import tomllib

    from iqprobe.client.config_shapes import ConfigFile

    try:
        parsed = tomllib.loads(read_text(CONFIG))
    except tomllib.TOMLDecodeError as error:
        raise BadInput(f"{CONFIG} is not TOML: {error}") from None
    config = read_shape(parsed, ConfigFile, CONFIG, "Use [endpoints.NAME] and [dialects.NAME] tables.")
    for table in config.endpoints.values():
        # Such a variable holds a key whatever it is called, and whichever endpoint is in use.
        variable = as_text(table.get("api_key_env"))
        protect(os.environ.get(variable), variable)
    tables: dict[str, dict[str, Any]] = getattr(config, section)
    return tables


def read_endpoint_table(name: str) -> "EndpointTable":
    from iqprobe.client.config_shapes import EndpointTable

    tables = read_section("endpoints")
    if name not in tables:
        raise BadInput(f"{CONFIG} has no [endpoints.{name}]; it has: {', '.join(tables) or 'none'}")
    fix = f"An endpoint needs base_url. Its settings are {', '.join(EndpointTable.__struct_fields__)}."
    return read_shape(tables[name], EndpointTable, f"{CONFIG}, [endpoints.{name}]", fix)


def read_rules(ignore: list[str], fail_on: list[str]) -> Rules:
    """Rules from the options, and from the file's own dialects."""
    levels: dict[str, Level] = {}
    given: dict[Level, list[str]] = {"warning": ignore, "error": fail_on}
    for level, names in given.items():
        for code in (part.strip().upper() for name in names for part in name.split(",")):
            if code not in CATALOG:
                raise BadInput(f"{code} is not a finding code", "`iqprobe explain` lists the codes.")
            if level == "warning" and CATALOG[code].untested:
                raise BadInput(f"{code} can't be ignored: it means that nothing was tested")
            if levels.setdefault(code, level) != level:
                raise BadInput(f"{code} is given to both --ignore and --fail-on")
    return Rules(levels, tuple(configured_dialect(name, table) for name, table in read_section("dialects").items()))
