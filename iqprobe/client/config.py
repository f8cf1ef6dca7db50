"""The user's `iqprobe.toml`."""

import os
from collections.abc import Sequence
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
    from iqprobe.client.config_shapes import ConfigFile, EndpointTable

CONFIG = Path("iqprobe.toml")
ALL = "all"


def read_section(section: str) -> dict[str, dict[str, Any]]:
    """The `[section.NAME]` tables, by name."""
    config = _read_config()
    return getattr(config, section) if config else {}


def _read_config() -> "ConfigFile | None":
    if not CONFIG.exists():
        return None
    import tomllib

    from iqprobe.client.config_shapes import ConfigFile

    try:
        parsed = tomllib.loads(read_text(CONFIG))
    except tomllib.TOMLDecodeError as error:
        raise BadInput(f"{CONFIG} is not TOML: {error}") from None
    config = read_shape(parsed, ConfigFile, CONFIG, "Use ignore, fail_on, [endpoints.NAME] and [dialects.NAME].")
    for table in config.endpoints.values():
        # Such a variable holds a key whatever it is called, and whichever endpoint is in use.
        variable = as_text(table.get("api_key_env"))
        protect(os.environ.get(variable), variable)
    return config


def read_endpoint_table(name: str) -> "EndpointTable":
    from iqprobe.client.config_shapes import EndpointTable

    tables = read_section("endpoints")
    if name not in tables:
        raise BadInput(f"{CONFIG} has no [endpoints.{name}]; it has: {', '.join(tables) or 'none'}")
    fix = f"An endpoint needs base_url. Its settings are {', '.join(EndpointTable.__struct_fields__)}."
    return read_shape(tables[name], EndpointTable, f"{CONFIG}, [endpoints.{name}]", fix)


def endpoint_names(given: Sequence[str]) -> list[str]:
    """The names, each once. `all` stands for every endpoint in the file, unless one has that name."""
    if ALL not in given:
        return list(dict.fromkeys(given))
    known = list(read_section("endpoints"))
    if not known:
        raise BadInput(f"--endpoint {ALL} was given, and {CONFIG} has no endpoints", "Add [endpoints.NAME] tables.")
    return list(dict.fromkeys(given if ALL in known else [*known, *(name for name in given if name != ALL)]))


def read_rules(ignore: list[str], fail_on: list[str], endpoint: str | None = None) -> Rules:
    """An option outranks the endpoint's table, and that outranks the top of the file."""
    config = _read_config()
    if config is None:
        return Rules(_levels(ignore, fail_on))
    levels = _levels(config.ignore, config.fail_on, f"{CONFIG}: ")
    if endpoint:
        table = read_endpoint_table(endpoint)
        levels |= _levels(table.ignore, table.fail_on, f"{CONFIG}, [endpoints.{endpoint}]: ")
    dialects = tuple(configured_dialect(name, table) for name, table in config.dialects.items())
    return Rules(levels | _levels(ignore, fail_on), dialects)


def _levels(ignore: list[str], fail_on: list[str], place: str = "") -> dict[str, Level]:
    levels: dict[str, Level] = {}
    given: dict[Level, list[str]] = {"warning": ignore, "error": fail_on}
    for level, names in given.items():
        for code in (part.strip().upper() for name in names for part in name.split(",")):
            if code not in CATALOG:
                raise BadInput(f"{place}{code} is not a finding code", "`iqprobe explain` lists the codes.")
            if level == "warning" and CATALOG[code].untested:
                raise BadInput(f"{place}{code} can't be ignored: it means that nothing was tested")
            if levels.setdefault(code, level) != level:
                raise BadInput(f"{place}{code} is given to both --ignore and --fail-on")
    return levels
