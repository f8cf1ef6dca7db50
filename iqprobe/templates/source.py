"""A chat template with what its source says about it."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any, Self

from iqprobe.core import limits
from iqprobe.core.errors import BadInput, OverLimit
from iqprobe.core.paths import as_dict, as_list, as_text, dig

DEFAULT, TOOL_USE = "default", "tool_use"
_GO_ACTION = re.compile(r"\{\{-?\s*(?:(?:if|range|with)\s+(?:\w+\s+)?)?[.$][A-Za-z]")


@dataclass(frozen=True, slots=True)
class ChatTemplate:
    source: str
    texts: Mapping[str, str]  # by name; most models have only "default"
    tokens: Mapping[str, str] = field(default_factory=dict)  # bos_token and the like
    tool_parser: str | None = None  # the source's `tool_parser_type`
    server: str | None = None  # the one that published it

    def __post_init__(self) -> None:
        if not any(text.strip() for text in self.texts.values()):
            raise BadInput(f"{self.source} holds no chat template", "A base model has none: use the instruct model.")
        for text in self.texts.values():
            if len(text) > limits.TEMPLATE_CHARS:
                raise OverLimit(f"{self.source}: the template is longer than {limits.TEMPLATE_CHARS:,} characters")
            if "{%" not in text and _GO_ACTION.search(text):
                raise BadInput(
                    f"{self.source} has a Go template, as Ollama uses, and iqprobe reads only Jinja",
                    "Give the model's GGUF file or Hugging Face id. `iqprobe doctor` tests the Go template in use.",
                )

    @classmethod
    def of_text(cls, text: str, source: str = "the template") -> Self:
        return cls(source, {DEFAULT: text})

    @classmethod
    def of_config(cls, config: Any, source: str, server: str | None = None) -> Self:
        """From a tokenizer_config.json, or anything else that uses its keys."""
        tokens = {
            name: token
            for name, value in as_dict(config).items()
            if name.endswith("_token") and (token := as_text(value) or as_text(dig(value, "content")))
        }
        parser = as_text(dig(config, "tool_parser_type")) or None
        return cls(source, named_texts(dig(config, "chat_template")), tokens, parser, server)

    def name_for(self, has_tools: bool) -> str:
        """Of several templates, the one that transformers takes."""
        if len(self.texts) == 1:
            return next(iter(self.texts))
        if has_tools and TOOL_USE in self.texts:
            return TOOL_USE
        if DEFAULT not in self.texts:
            raise BadInput(f"{self.source} has several templates and no default", self._choices())
        return DEFAULT

    def only(self, name: str) -> Self:
        if name not in self.texts:
            raise BadInput(f"{self.source} has no template named {name!r}", self._choices())
        return replace(self, texts={name: self.texts[name]})

    def _choices(self) -> str:
        return f"Pass --template-name with one of: {', '.join(self.texts)}."


def named_texts(declared: Any) -> dict[str, str]:
    """A `chat_template` value is one text, a list of named ones, or a mapping."""
    if isinstance(declared, str):
        return {DEFAULT: declared}
    listed = {as_text(dig(entry, "name")): dig(entry, "template") for entry in as_list(declared)}
    return {name: text for name, text in (listed or as_dict(declared)).items() if isinstance(text, str)}
