"""What runs in the server's Python: it loads a tokenizer, and passes sample replies to the server's parsers.

iqprobe need not be installed there, so this file imports none of it.
"""

import importlib.metadata
import importlib.util
import runpy
from collections.abc import Callable, Iterable
from typing import Any

_STAND_IN_END = "<|stand_in_end|>"


class Generation:
    """One reply, as the tokens that the model would produce. The last one ends the turn, and has no text."""

    def __init__(self, tokenizer: Any, prompt: str, text: str, variables: dict[str, Any]) -> None:
        self._tokenizer, self.variables = tokenizer, variables
        self.prompt_ids = tokenizer.encode(prompt, add_special_tokens=False)
        self.ids = [*tokenizer.encode(text, add_special_tokens=False), tokenizer.eos_token_id]

    def pieces(self, skip_special_tokens: bool) -> list[str]:
        """The text that each token adds. A character that takes several tokens comes with the last of them."""
        from tokenizers.decoders import DecodeStream

        stream = DecodeStream(skip_special_tokens=skip_special_tokens)
        return [*(stream.step(self._tokenizer.backend_tokenizer, token) or "" for token in self.ids[:-1]), ""]


def _model_tokenizer(folder: str) -> Any:
    """This class reads only JSON files. AutoTokenizer could import code that the folder names."""
    from transformers import PreTrainedTokenizerFast

    return PreTrainedTokenizerFast.from_pretrained(folder, local_files_only=True, trust_remote_code=False)


def _stand_in_tokenizer(texts: list[str], markers: list[str]) -> Any:
    """It has a token for each marker and for each word of the texts."""
    from tokenizers import ByteLevelBPETokenizer, Tokenizer
    from transformers import PreTrainedTokenizerFast

    trained = ByteLevelBPETokenizer()
    trained.train_from_iterator(texts, min_frequency=1, show_progress=False)
    trained.add_tokens(markers)
    return PreTrainedTokenizerFast(tokenizer_object=Tokenizer.from_str(trained.to_str()))


def _joined(pieces: Iterable[tuple[Any, ...]]) -> dict[str, Any]:
    """What a client makes of a runner's pieces."""
    texts = {"reasoning": "", "content": ""}
    calls: dict[int, tuple[str, str]] = {}
    for kind, *values in pieces:
        if kind == "call":
            index, name, arguments = values
            name_so_far, arguments_so_far = calls.get(index, ("", ""))
            calls[index] = (name_so_far + (name or ""), arguments_so_far + (arguments or ""))
        else:
            texts[kind] += values[0] or ""
    return {**texts, "calls": list(calls.values())}


class _Worker:
    def __init__(self, package: str, runner_path: str) -> None:
        self._package, self._runner_path = package, runner_path

    def version(self) -> str | None:
        return importlib.metadata.version(self._package) if importlib.util.find_spec(self._package) else None

    def load(
        self, folder: str | None, template: str, tools: list[Any], texts: list[str], markers: list[str]
    ) -> dict[str, Any]:
        runner_class = runpy.run_path(self._runner_path)["Runner"]
        tokenizer, tokenizer_error = None, ""
        if folder:
            try:
                tokenizer = _model_tokenizer(folder)
            except Exception as error:
                tokenizer_error = _described(error)
        if tokenizer is None:
            tokenizer = _stand_in_tokenizer(texts, markers)
        if tokenizer.eos_token_id is None:
            tokenizer.add_special_tokens({"eos_token": _STAND_IN_END})
        vocabulary = tokenizer.get_vocab()
        tokenizer.get_vocab = lambda: vocabulary  # each new parser asks for it, and it is slow to build
        self._tokenizer, self._runner = tokenizer, runner_class(tokenizer, template, tools)
        return {
            "tool_parsers": list(self._runner.tool_parsers),
            "reasoning_parsers": list(self._runner.reasoning_parsers),
            "tokenizer_error": tokenizer_error,
        }

    def read(
        self, tool: str, reasoning: str, streamed: bool, prompt: str, text: str, variables: dict[str, Any]
    ) -> dict[str, Any]:
        read = self._runner.read_stream if streamed else self._runner.read_whole
        return _joined(read(tool, reasoning, Generation(self._tokenizer, prompt, text, variables)))


def _described(error: Exception) -> str:
    return f"{type(error).__name__}: {error}"


def make_handler(package: str, runner_path: str) -> Callable[[tuple[Any, ...]], dict[str, Any]]:
    worker = _Worker(package, runner_path)

    def handle(message: tuple[Any, ...]) -> dict[str, Any]:
        method, *arguments = message
        try:
            return {"value": getattr(worker, method)(*arguments)}
        except Exception as error:
            return {"error": _described(error)}

    return handle
