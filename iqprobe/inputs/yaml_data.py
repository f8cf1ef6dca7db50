"""Load YAML as plain data. No tag in it builds an object."""

from typing import Any

import yaml

from iqprobe.core import limits
from iqprobe.core.errors import BadInput, OverLimit


class _Loader(yaml.CSafeLoader):
    pass


_Loader.add_constructor("!binary", _Loader.yaml_constructors["tag:yaml.org,2002:binary"])  # Ruby's spelling
_Loader.add_multi_constructor("tag:yaml.org,2002:python/", lambda loader, suffix, node: None)


def load_yaml(data: bytes, source: object) -> Any:
    try:
        _check_shape(data, source)
        return yaml.load(data, _Loader)
    except (yaml.YAMLError, ValueError) as error:
        mark = getattr(error, "problem_mark", None)  # the error's own text quotes the line, which may hold a key
        raise BadInput(f"{source} is not valid YAML" + (f" at line {mark.line + 1}" if mark else "")) from None


def _check_shape(data: bytes, source: object) -> None:
    """libyaml recurses without a limit, and aliases of aliases make a small file stand for a huge one."""
    open_anchors: list[str | None] = []
    anchors_with_aliases: set[str] = set()
    for event in yaml.parse(data, _Loader):
        if isinstance(event, yaml.CollectionStartEvent):
            open_anchors.append(event.anchor)
        elif isinstance(event, yaml.CollectionEndEvent):
            open_anchors.pop()
        elif isinstance(event, yaml.AliasEvent):
            anchors_with_aliases.update(filter(None, open_anchors))
            if event.anchor in anchors_with_aliases:
                raise OverLimit(f"{source} has an alias of a value that holds another alias")
        if len(open_anchors) > limits.NESTING:
            raise OverLimit(f"{source} is nested more than {limits.NESTING} levels deep")
