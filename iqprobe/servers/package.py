"""A server that is installed as a Python package, so that its parsers can be run without it."""

from collections.abc import Mapping
from types import MappingProxyType
from typing import NamedTuple


class Package(NamedTuple):
    name: str  # of the module, of its distribution, and of the command that it installs
    serve: tuple[str, ...]  # the command that serves a model, up to the model's path or id
    parser_runner: str  # the module in `parser_runners` that calls its parsers
    env: Mapping[str, str] = MappingProxyType({})  # what its parsers need to load with no GPU and no telemetry
