"""A GGUF file's chat template and special tokens. Only its metadata is read, never the weights."""

import mmap
import struct
from pathlib import Path
from typing import Any

from iqprobe.core import limits
from iqprobe.core.errors import BadInput, OverLimit
from iqprobe.templates.source import DEFAULT

MAGIC = b"GGUF"
_STRING, _ARRAY = 8, 9
_NUMBERS = {0: "B", 1: "b", 2: "H", 3: "h", 4: "I", 5: "i", 6: "f", 7: "?", 10: "Q", 11: "q", 12: "d"}
_TEMPLATE, _VOCABULARY = "tokenizer.chat_template", "tokenizer.ggml.tokens"
_TOKEN_IDS = {"bos_token": "bos", "eos_token": "eos", "unk_token": "unknown", "pad_token": "padding"}


class _Reader:
    def __init__(self, data: mmap.mmap) -> None:
        self.data, self.position = data, len(MAGIC)
        self.order = "<" if data[4] else ">"  # the version is small, so its first byte shows the byte order
        self._values_left = limits.GGUF_VALUES

    def number(self, kind: str) -> Any:
        (value,) = struct.unpack_from(self.order + kind, self.data, self.position)
        self.position += struct.calcsize(self.order + kind)
        return value

    def count(self) -> int:
        count: int = self.number("Q")
        if count > len(self.data):
            raise ValueError("a count is larger than the file")
        self._values_left -= count
        if self._values_left < 0:
            raise OverLimit(f"its metadata has more than {limits.GGUF_VALUES:,} values")
        return count

    def string(self) -> str:
        size = self.number("Q")
        start, self.position = self.position, self.position + size
        if self.position > len(self.data):
            raise ValueError("it ends inside a string")
        # One character past the limit is enough for a template to be refused.
        return self.data[start : start + min(size, 4 * limits.TEMPLATE_CHARS + 4)].decode("utf-8", "replace")

    def skip_strings(self, count: int) -> None:
        size_at, data, position = struct.Struct(self.order + "Q").unpack_from, self.data, self.position
        for _ in range(count):
            position += 8 + size_at(data, position)[0]
        self.position = position

    def value(self, kind: int) -> Any:
        """An array is skipped. Its value is a range that begins at the array's position and has its length."""
        if kind == _STRING:
            return self.string()
        if kind != _ARRAY:
            return self.number(_NUMBERS[kind])
        inner, count = self.number("I"), self.count()
        start = self.position
        if inner == _STRING:
            self.skip_strings(count)
        elif inner == _ARRAY:
            for _ in range(count):
                self.value(_ARRAY)
        else:
            self.position += count * struct.calcsize(self.order + _NUMBERS[inner])
        return range(start, start + count)


def read_gguf_config(path: Path) -> dict[str, Any]:
    """The metadata under the keys of a tokenizer_config.json."""
    try:
        with path.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as data:
            return _read_config(_Reader(data))
    except OSError as error:
        raise BadInput(f"{path}: {error.strerror}") from None
    except OverLimit as error:
        raise OverLimit(f"{path}: {error}") from None
    except (ValueError, LookupError, OverflowError, RecursionError, struct.error):
        raise BadInput(f"{path}: its GGUF metadata is cut off or damaged", "Download the file again.") from None


def _read_config(reader: _Reader) -> dict[str, Any]:
    if reader.number("I") < 2:
        raise ValueError("version 1 has another layout, and predates chat templates")
    reader.number("Q")  # the count of tensors
    metadata = {reader.string(): reader.value(reader.number("I")) for _ in range(reader.count())}
    texts = {
        key[len(_TEMPLATE) + 1 :] or DEFAULT: text
        for key, text in metadata.items()
        if f"{key}.".startswith(f"{_TEMPLATE}.")
    }
    config: dict[str, Any] = {"chat_template": texts}
    vocabulary = metadata.get(_VOCABULARY)
    for name, key in _TOKEN_IDS.items():
        index = metadata.get(f"tokenizer.ggml.{key}_token_id")
        if isinstance(vocabulary, range) and isinstance(index, int) and 0 <= index < len(vocabulary):
            reader.position = vocabulary.start
            reader.skip_strings(index)
            config[name] = reader.string()
    return config
