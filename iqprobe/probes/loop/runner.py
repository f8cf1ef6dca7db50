"""A bounded agent loop that runs nothing: one request a turn, with made-up results."""

from dataclasses import dataclass, field, replace
from pathlib import Path
from random import SystemRandom

from iqprobe.checks.retry import write_retry
from iqprobe.client.session import Session
from iqprobe.core.errors import BadInput, CannotTest
from iqprobe.core.exchange import Expect
from iqprobe.core.finding import Finding
from iqprobe.core.jsontext import dump_json
from iqprobe.core.paths import FieldPath, as_text
from iqprobe.core.result import Result
from iqprobe.inputs.payload import FIRST_LIMIT, Payload, load_payload
from iqprobe.probes.loop.history import History, Message, results_as_text
from iqprobe.probes.loop.outcomes import LoopSummary, LoopTurn
from iqprobe.probes.single import ask_with_room_to_think, weather_payload
from iqprobe.prompts.unguessable import as_result, unguessable
from iqprobe.store.files import read_json
from iqprobe.templates.render import Renderer, chat_messages

MAX_TURNS = 8
MAX_RETRIES = 2
_UNUSABLE_CALL = "(an unusable call)"


@dataclass(slots=True)
class Plan:
    payload: Payload
    value: str  # unguessable; in the result of any tool that `results` lacks
    results: dict[str, str] = field(default_factory=dict)
    max_turns: int = MAX_TURNS
    max_context: int | None = None

    def __post_init__(self) -> None:
        if self.payload.protocol:
            fix = "Write it with OpenAI's `messages` and `tools`; --protocol converts each turn."
            raise BadInput("loop needs a chat-style payload", fix)
        self.payload.require_unmasked()
        chat_messages(self.payload.request)  # refuses a conversation of the wrong shape


def load_plan(
    payload_file: Path | None, results: Path | None, stream: bool | None, max_turns: int | None, max_context: int | None
) -> Plan:
    payload = load_payload(payload_file) if payload_file else _default_payload(stream=bool(stream))
    if stream is not None:
        payload.set_stream(stream)
    known = _load_results(results) if results else {}
    return Plan(payload, unguessable(SystemRandom()), known, max_turns or MAX_TURNS, max_context)


def _default_payload(*, stream: bool) -> Payload:
    """It has room to think from the start, so that a turn seldom has to be sent twice."""
    payload = weather_payload(stream=stream)
    payload.request["max_tokens"] = 2 * FIRST_LIMIT
    return payload


def _load_results(path: Path) -> dict[str, str]:
    if not isinstance(results := read_json(path), dict):
        raise BadInput(f"{path} is not an object", 'Map each tool\'s name to its result: {"get_weather": "Sunny"}.')
    return {name: result if isinstance(result, str) else dump_json(result) for name, result in results.items()}


class Loop:
    """Only the last turn can fail. An error that the loop gets past becomes a warning."""

    def __init__(self, session: Session, plan: Plan, renderer: Renderer | None = None) -> None:
        self._session, self._plan, self._renderer = session, plan, renderer
        request = plan.payload.request
        self._history = History(request["messages"], request.get("tools"))
        self._gave_result = False
        self._gave_value = False  # some result held the random value
        self._retries = 0  # in a row
        self.turns: list[LoopTurn] = []

    @property
    def has_ended(self) -> bool:
        return bool(self.turns) and not self.turns[-1].goes_on

    async def take_turn(self, folder: Path) -> LoopTurn:
        if self._plan.max_context:
            self._history.trim(self._plan.max_context)
        facts = self._history.facts(self._renderer)
        result = await self._ask(folder)
        self._history.note_tokens(result.reply.prompt_tokens)
        facts.context_tokens, facts.estimated = self._history.estimate(), not result.reply.prompt_tokens
        if facts.role_rendered is False and result.tested:
            self._note_unrendered(result, facts.result_role)
        turn = LoopTurn(len(self.turns) + 1, result, facts)
        self.turns.append(turn)
        self._prepare_next(turn)
        return turn

    def finish(self) -> LoopSummary:
        """Sum the turns up, and store the summary with the run."""
        last, result_used = self.turns[-1].result, None
        if self._gave_value and last.kind == "text":
            result_used = last.ok and all(finding.code != "RESULT_NOT_USED" for finding in last.findings)
        summary = LoopSummary(self.turns, result_used, self._session.requests, str(self._session.run))
        results = [turn.to_dict() for turn in self.turns]
        self._session.run.finish(last.lead.code if last.lead else "ok", report=summary.to_dict(), results=results)
        return summary

    async def _ask(self, folder: Path) -> Result:
        payload = self._plan.payload
        request = payload.request | {"messages": list(self._history.messages)}
        if self._gave_result and request.get("tool_choice") not in (None, "auto", "none"):
            del request["tool_choice"]  # a forced call would never let the model answer
        payload = replace(payload, request=request, expect=self._expected(), expect_text=self._expected_text())
        try:
            return await ask_with_room_to_think(self._session, payload, folder)
        except CannotTest as error:
            return Result(self._session.finish([error.finding()]))

    def _expected_text(self) -> str | None:
        if self._gave_value:
            return self._plan.value
        return None if self.turns else self._plan.payload.expect_text

    def _expected(self) -> Expect | None:
        payload = self._plan.payload
        if self._gave_result:
            return None
        if self.turns:
            return "call"  # the model was asked to correct its call
        if payload.expect:
            return payload.expect
        may_call = payload.request.get("tools") and payload.request.get("tool_choice") != "none"
        return "call" if may_call and not self._history.rounds() else None

    def _note_unrendered(self, result: Result, role: str | None) -> None:
        finding = Finding("TOOL_RESULT_DROPPED", f"the template given does not render a result with the role {role}")
        if result.ok and result.kind == "text" and self._gave_value:
            finding.level, finding.fix = "warning", "The answer used the result, so the server has another template."
        result.findings = [*self._session.finish([finding]), *result.findings]

    def _prepare_next(self, turn: LoopTurn) -> None:
        """If the loop can go on, add the turn and its results to the history."""
        result = turn.result
        send_back = any(finding.has_tag("model_can_retry") for finding in result.errors)
        if not all(map(self._can_get_past, result.errors)) or not (send_back or result.calls):
            return
        self._retries = self._retries + 1 if send_back else 0
        if self._retries > MAX_RETRIES and result.lead and result.exchange:
            result.lead.message += f" (after {MAX_RETRIES} tries at putting it right)"
            result.exchange.expect = "call"
            return
        if turn.number == self._plan.max_turns:
            self._note_last_turn(result)
            return
        self._history.messages += self._answer(result, write_retry(result) if send_back else "")
        turn.goes_on, turn.sent_back = True, send_back
        turn.recovered = [finding.code for finding in result.errors]
        for finding in result.errors:
            finding.level = "warning"

    def _can_get_past(self, error: Finding) -> bool:
        if self._session.rules.levels.get(error.code) == "error":
            return False  # the user named it in --fail-on
        return error.has_tag("model_can_retry") or error.has_tag("recoverable")

    def _note_last_turn(self, result: Result) -> None:
        finding = Finding("TOO_MANY_TURNS", f"the model is still calling tools at turn {len(self.turns)}")
        self._session.finish([finding])
        if result.ok and result.exchange:
            result.exchange.expect = "text"
        result.findings.insert(len(result.errors), finding)

    def _answer(self, result: Result, complaint: str) -> list[Message]:
        """The model's turn and the replies to it. `complaint` tells the model what to correct, and may be empty."""
        if not result.reply.has_message:  # the server refused the model's call, and sent an error in its place
            return [{"role": "assistant", "content": _UNUSABLE_CALL}, {"role": "user", "content": complaint}]
        turn = self._session.protocol_for(self._plan.payload).echo(result.reply.document)
        sent = result.reply.calls
        if not sent or not all(as_text(call.name).strip() for call in sent):
            turn.pop("tool_calls", None)
            turn["content"] = turn["content"] or (_UNUSABLE_CALL if complaint else "")
            if complaint:
                return [turn, {"role": "user", "content": complaint}]
            self._history.text_calls = len(result.calls)
            return [turn, results_as_text([self._result_of(call.name) for call in result.calls])]
        recovered = {call.at: call for call in result.calls}
        faulty = {call.at for call in sent if _is_faulty(result, call.at)}
        if complaint and not faulty:
            faulty = {call.at for call in sent}  # the fault is in no single call, so each one gets the complaint
        results = []
        for call, echoed in zip(sent, turn["tool_calls"], strict=False):
            whole = recovered.get(call.at)
            if whole is None or whole.repairs:
                # Servers parse the history's arguments, and refuse the request if they can't.
                echoed["function"] = echoed["function"] | {"arguments": dump_json(whole.args if whole else {})}
            content = self._result_of(whole.name) if whole and call.at not in faulty else complaint
            results.append({"role": "tool", "tool_call_id": echoed["id"], "content": content})
        return [turn, *results]

    def _result_of(self, name: str) -> str:
        self._gave_result = True
        if name in self._plan.results:
            return self._plan.results[name]
        self._gave_value = True
        return as_result(name, self._plan.value)


def _is_faulty(result: Result, call_at: FieldPath) -> bool:
    return any(f.has_tag("model_can_retry") and f.at and f.at[: len(call_at)] == call_at for f in result.errors)
