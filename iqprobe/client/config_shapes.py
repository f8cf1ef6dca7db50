"""What `iqprobe.toml` may hold. It is imported only when that file exists, since msgspec is slow to import."""

from typing import Any

from msgspec import Struct


class EndpointTable(Struct, forbid_unknown_fields=True):
    base_url: str
    model: str | None = None
    protocol: str | None = None
    api_key_env: str | None = None
    key_header: str | None = None
    headers: dict[str, str | int | float | bool] = {}
    ca_file: str | None = None
    timeout: float | None = None
    server: str | None = None
    ignore: list[str] = []
    fail_on: list[str] = []


class ConfigFile(Struct, forbid_unknown_fields=True):
    """Each table is checked when it is used, so that a mistake in one endpoint does not stop the others."""

    endpoints: dict[str, dict[str, Any]] = {}
    dialects: dict[str, dict[str, Any]] = {}
    ignore: list[str] = []
    fail_on: list[str] = []
