"""Try pairs of parsers on the sample replies, until one pair reads them all."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from itertools import islice
from typing import Any, NamedTuple

from iqprobe.core.jsontext import clip, parse_json
from iqprobe.servers.server import Parsers, Server
from iqprobe.templates.flags.installed import InstalledParsers, Reading
from iqprobe.templates.flags.replies import SampleReply

# Tool parsers that read the same call differ little, and each one is tried with every reasoning parser.
_TOOL_PARSERS_TRIED = 4


class Trial(NamedTuple):
    """One sample reply, given to one pair of parsers."""

    reply: SampleReply
    streamed: bool
    reading: Reading

    @property
    def problem(self) -> str | None:
        """None if the parsers read the reply correctly."""
        return _problem(self.reading, self.reply)

    @property
    def label(self) -> str:
        return f"{self.reply.label}, {'a token at a time' if self.streamed else 'whole'}"


class ParserSearch:
    def __init__(self, server: Server, installed: InstalledParsers, replies: Sequence[SampleReply]) -> None:
        self._installed, self._replies = installed, replies
        self._thinks = any(reply.thought for reply in replies)
        rows = [*server.parsers.values(), *server.family_parsers.values()]
        self._usual_tools = _by_use(row.tool for row in rows)
        self._usual_reasoning = _by_use(row.reasoning for row in rows)

    def trials(self, parsers: Parsers) -> Iterator[Trial]:
        for reply in self._replies:
            for streamed in (False, True):
                yield self._trial(parsers, reply, streamed)

    def is_installed(self, parsers: Parsers) -> bool:
        has_reasoning = not parsers.reasoning or parsers.reasoning in self._installed.reasoning_parsers
        return has_reasoning and parsers.tool in self._installed.tool_parsers

    def best(self, own: Parsers | None, bare_call: SampleReply) -> Parsers | None:
        """The first pair that reads every reply, beginning with the family's own.

        Failing that, the first pair with the fewest mistakes. None if no parser reads a call.
        """
        best, fewest_mistakes = None, None
        for parsers in self._candidates(own, bare_call):
            mistakes = (trial for trial in self.trials(parsers) if trial.problem)
            count = len(list(islice(mistakes, fewest_mistakes)))  # stops once it can't be better
            if count == 0:
                return parsers
            if fewest_mistakes is None or count < fewest_mistakes:
                best, fewest_mistakes = parsers, count
        return best

    def _candidates(self, own: Parsers | None, bare_call: SampleReply) -> Iterator[Parsers]:
        if own and self.is_installed(own):
            yield own
            # Such flags change how the server builds the prompt, so the template's samples can't overrule them.
            if own.other_flags:
                return
        for tool in islice(self._tools_that_read(bare_call, own), _TOOL_PARSERS_TRIED):
            base = own if own and own.tool == tool else Parsers(tool)
            for reasoning in self._reasoning_names(tool, own):
                yield base._replace(reasoning=reasoning)

    def _tools_that_read(self, bare_call: SampleReply, own: Parsers | None) -> Iterator[str]:
        """The family's own comes first, and then those that many families use."""
        for tool in _in_order(self._installed.tool_parsers, [own.tool if own else "", *self._usual_tools]):
            # Some tool parsers work only together with the reasoning parser of the same name.
            together = Parsers(tool, tool)
            if not self._trial(Parsers(tool), bare_call).problem or (
                self._thinks and self.is_installed(together) and not self._trial(together, self._replies[0]).problem
            ):
                yield tool

    def _reasoning_names(self, tool: str, own: Parsers | None) -> list[str]:
        """No reasoning parser comes first, so that one is chosen only if it does better."""
        if not self._thinks:
            return [""]
        preferred = [own.reasoning if own else "", tool, *self._usual_reasoning]
        return ["", *_in_order(self._installed.reasoning_parsers, preferred)]

    def _trial(self, parsers: Parsers, reply: SampleReply, streamed: bool = False) -> Trial:
        return Trial(reply, streamed, self._installed.read(parsers, reply, streamed))


def _by_use(names: Iterable[str]) -> list[str]:
    return [name for name, _ in Counter(names).most_common()]


def _in_order(installed: list[str], preferred: list[str]) -> list[str]:
    return [name for name in dict.fromkeys([*preferred, *installed]) if name in installed]


def _problem(reading: Reading, reply: SampleReply) -> str | None:
    """How what the parsers gave differs from what the model meant. White space around a text is ignored."""
    if reading.error:
        return f"the parser raised {reading.error}"
    if len(reading.calls) != len(reply.calls):
        return f"the number of calls found was {len(reading.calls)}, not {len(reply.calls)}"
    for (name, arguments), meant in zip(reading.calls, reply.calls, strict=True):
        if (name, _parsed(arguments)) != meant:
            return f"the call {meant[0]} was read as {clip(f'{name} {arguments}', 100)}"
    texts = (("reasoning", reading.reasoning, reply.thought), ("content", reading.content, reply.content))
    for field, text, meant_text in texts:
        if text.strip() != meant_text:
            return f"the {field} was {clip(text.strip(), 80)!r}, not {meant_text!r}"
    return None


def _parsed(arguments: str) -> Any:
    try:
        return parse_json(arguments)
    except ValueError:
        return None
