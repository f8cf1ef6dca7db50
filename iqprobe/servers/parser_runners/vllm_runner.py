"""vLLM's parsers, called as vllm.entrypoints.openai.chat_completion.serving calls them."""

from collections.abc import Iterator
from typing import Any

from vllm.entrypoints.openai.chat_completion.protocol import ChatCompletionRequest
from vllm.parser import ParserManager
from vllm.plugins import load_general_plugins
from vllm.reasoning import ReasoningParserManager
from vllm.tool_parsers import ToolParserManager


class Runner:
    def __init__(self, tokenizer: Any, template: str, tools: list[Any]) -> None:
        load_general_plugins()
        self.tool_parsers = ToolParserManager.list_registered()
        self.reasoning_parsers = ReasoningParserManager.list_registered()
        self._tokenizer, self._tools = tokenizer, tools

    def read_whole(self, tool: str, reasoning: str, generation: Any) -> Iterator[tuple[Any, ...]]:
        parser, request = self._start(tool, reasoning, generation)
        text = "".join(generation.pieces(request.skip_special_tokens))
        self._show_prompt(parser, generation)
        thought, content, calls = parser.parse(
            text, request, enable_auto_tools=True, model_output_token_ids=generation.ids
        )
        yield "reasoning", thought
        yield "content", content
        for index, call in enumerate(calls or ()):
            yield "call", index, call.name, call.arguments

    def read_stream(self, tool: str, reasoning: str, generation: Any) -> Iterator[tuple[Any, ...]]:
        parser, request = self._start(tool, reasoning, generation)
        pieces = generation.pieces(request.skip_special_tokens)
        for position, piece in enumerate(pieces):
            is_last = position == len(pieces) - 1
            delta = parser.parse_delta(
                piece, [generation.ids[position]], request, generation.prompt_ids, finished=is_last
            )
            if delta is None:
                continue
            yield "reasoning", delta.reasoning
            yield "content", delta.content
            for call in delta.tool_calls or ():
                if call.function:
                    yield "call", call.index, call.function.name, call.function.arguments

    def _start(self, tool: str, reasoning: str, generation: Any) -> tuple[Any, Any]:
        """A new parser, and the request. Another instance adjusts the request, such as to keep special tokens."""
        parser_class = ParserManager.get_parser(tool, reasoning or None, enable_auto_tools=True)
        request = ChatCompletionRequest(
            model="model",
            messages=[{"role": "user", "content": "Hello."}],
            tools=self._tools,
            tool_choice="auto",
            chat_template_kwargs=generation.variables,
        )
        adjuster, parser = (
            parser_class(self._tokenizer, request.tools, chat_template_kwargs=generation.variables) for _ in range(2)
        )
        self._show_prompt(adjuster, generation)
        return parser, adjuster.adjust_request(request)

    @staticmethod
    def _show_prompt(parser: Any, generation: Any) -> None:
        # vLLM 0.30, which IQuest-Q1's plugin pins, shows a parser the prompt only in a stream.
        if hasattr(parser, "set_prompt_token_ids"):
            parser.set_prompt_token_ids(generation.prompt_ids)
