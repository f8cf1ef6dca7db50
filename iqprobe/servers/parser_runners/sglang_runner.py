"""SGLang's parsers, called as sglang.srt.entrypoints.openai.serving_chat calls them."""

import json
import sys
from collections.abc import Iterator
from importlib.machinery import ModuleSpec
from typing import Any
from unittest.mock import MagicMock

import transformers.utils


class _AbsentPackages:
    """Stands in for the image and GPU packages if they are missing. SGLang imports them, and text never needs them."""

    def find_spec(self, name: str, *_: Any) -> ModuleSpec | None:
        loader: Any = self
        is_optional = name.partition(".")[0] in ("torchvision", "sgl_kernel")
        return ModuleSpec(name, loader, is_package=True) if is_optional else None

    def create_module(self, spec: ModuleSpec) -> MagicMock:
        return MagicMock(__path__=[], __spec__=spec)

    def exec_module(self, module: MagicMock) -> None:
        pass


transformers.utils.is_torchvision_available()  # the true answer is cached, so Transformers never uses a stand-in
sys.meta_path.append(_AbsentPackages())

from sglang.srt.entrypoints.openai.protocol import ChatCompletionRequest, Tool  # noqa: E402
from sglang.srt.function_call.function_call_parser import FunctionCallParser  # noqa: E402
from sglang.srt.parser.reasoning_parser import ReasoningParser  # noqa: E402
from sglang.srt.parser.template_detection import detect_reasoning_pattern  # noqa: E402


class Runner:
    def __init__(self, tokenizer: Any, template: str, tools: list[Any]) -> None:
        self.tool_parsers = list(FunctionCallParser.ToolCallParserEnum)
        self.reasoning_parsers = list(ReasoningParser.DetectorMap)
        self._tokenizer, self._tools = tokenizer, [Tool(**tool) for tool in tools]
        self._always_thinks, self._switch = detect_reasoning_pattern(template)

    def read_whole(self, tool: str, reasoning: str, generation: Any) -> Iterator[tuple[Any, ...]]:
        text = "".join(generation.pieces(skip_special_tokens=False))
        if reasoning:
            thought, text = self._reasoning_parser(reasoning, generation, stream=False).parse_non_stream(text)
            yield "reasoning", thought
        parser = FunctionCallParser(self._tools, tool, tokenizer=self._tokenizer)
        if parser.has_tool_call(text):
            text, calls = parser.parse_non_stream(text)
            for index, call in enumerate(calls):
                yield "call", index, call.name, call.parameters
        yield "content", text

    def read_stream(self, tool: str, reasoning: str, generation: Any) -> Iterator[tuple[Any, ...]]:
        pieces = generation.pieces(skip_special_tokens=False)
        if reasoning:
            splitter = self._reasoning_parser(reasoning, generation, stream=True)
            split = [*map(splitter.parse_stream_chunk, pieces), splitter.parse_stream_end()]
            yield from (("reasoning", thought) for thought, _ in split)
            pieces = [text or "" for _, text in split]
        parser = FunctionCallParser(self._tools, tool, tokenizer=self._tokenizer)
        for text, calls in [*map(parser.parse_stream_chunk, pieces), parser.parse_stream_end()]:
            yield "content", text
            yield from (("call", call.tool_index, call.name, call.parameters) for call in calls)
        yield from _unsent_arguments(parser.detector)

    def _reasoning_parser(self, name: str, generation: Any, stream: bool) -> Any:
        request = ChatCompletionRequest(
            model="model", messages=[{"role": "user", "content": "Hello."}], chat_template_kwargs=generation.variables
        )
        in_thought = self._begins_in_thought(name, generation.variables)
        return ReasoningParser(name, stream, in_thought, request, self._tokenizer, tool_call_parser_active=True)

    def _begins_in_thought(self, name: str, variables: dict[str, Any]) -> bool:
        """SGLang does not look at the prompt. It goes by the template's switch, or else by the parser's default."""
        if self._always_thinks:
            return True
        if self._switch:
            return bool(variables.get(self._switch.toggle_param, self._switch.default_enabled))
        default: str = ReasoningParser(name, tokenizer=self._tokenizer).detector.reasoning_default
        if default in ("thinking", "enable_thinking"):
            return variables.get(default) is not False
        return default == "always" or variables.get(default.removeprefix("explicit_")) is True


def _unsent_arguments(detector: Any) -> Iterator[tuple[Any, ...]]:
    """When a stream ends, the server sends what the parser has read of the last call and has not sent yet."""
    calls, sent = getattr(detector, "prev_tool_call_arr", []), getattr(detector, "streamed_args_for_tool", [])
    last = len(calls) - 1
    if 0 <= last < len(sent):
        arguments = calls[last].get("arguments", {})
        whole = arguments if isinstance(arguments, str) else json.dumps(arguments, ensure_ascii=False)
        if whole.startswith(sent[last]):
            yield "call", last, None, whole.removeprefix(sent[last])
