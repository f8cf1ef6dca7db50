"""A bounded agent loop that runs nothing: one request a turn, with made-up results."""

from collections.abc import AsyncIterator
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from iqprobe.checks.retry import write_retry
from iqprobe.client.session import Session
from iqprobe.core.errors import BadInput, CannotTest
from iqprobe.core.exchange import Expect
from iqprobe.core.finding import Finding
from iqprobe.core.jsontext import dump_json
from iqprobe.core.paths import FieldPath, as_text
from iqprobe.core.result import Result
from iqprobe.inputs.payload import FIRST_LIMIT, Payload
from iqprobe.probes.loop.history import History, Message, results_as_text
from iqprobe.probes.single import weather_payload
from iqprobe.prompts.unguessable import as_result
from iqprobe.store.files import read_json
from iqprobe.templates.render import Renderer, chat_messages
from iqprobe.wire.protocols import CHAT, protocol_of_request

MAX_TURNS = 8
MOST_RETRIES = 2
# The model can put these right if it is told. Any other fault is passed over only if every call came through whole.
_SENT_BACK = frozenset({
    "BAD_ARGUMENTS", "ARGS_NOT_OBJECT", "ARGS_WRAPPED", "ARG_MISSING_REQUIRED", "ARG_WRONG_TYPE", "ARG_INVALID",
    "UNKNOWN_TOOL", "CALL_NAME_MISSING", "CALL_MALFORMED", "CALL_TRUNCATED", "CALL_IN_REASONING",
})  # fmt: skip
_PASSED_OVER = ("CALL_IN_CONTENT", "CALL_ID_MISSING", "CALL_ID_DUPLICATE", "ARGS_", "DELTA_")


@dataclass(slots=True)
class Plan:
    payload: Payload
    value: str  # unguessable; in the result of any tool that `results` lacks
    results: dict[str, str] = field(default_factory=dict)
    max_turns: int = MAX_TURNS
    max_context: int | None = None

    def __post_init__(self) -> None:
        if self.payload.protocol or protocol_of_request(self.payload.request) is not CHAT:
            fix = "Write it with OpenAI's `messages` and `tools`; --protocol converts each turn."
            raise BadInput("loop needs a chat-style payload", fix)
        chat_messages(self.payload.request)


def default_payload(*, stream: bool) -> Payload:
    """A turn is never sent twice, so it has room to think from the start."""
    payload = weather_payload(stream=stream)
    payload.request["max_tokens"] = 2 * FIRST_LIMIT
    return payload


def load_results(path: Path) -> dict[str, str]:
    if not isinstance(results := read_json(path), dict):
        raise BadInput(f"{path} is not an object", 'Map each tool\'s name to its result: {"get_weather": "Sunny"}.')
    return {name: result if isinstance(result, str) else dump_json(result) for name, result in results.items()}


class Loop:
    def __init__(self, session: Session, plan: Plan, renderer: Renderer | None = None) -> None:
        self._session, self._plan, self._renderer = session, plan, renderer
        request = plan.payload.request
        self._history = History(request["messages"], request.get("tools"))
        self._answered = self._gave_value = False  # some call has had its result; one of those held the value
        self._retries = 0
        self.turns: list[Result] = []

    async def run(self) -> AsyncIterator[Result]:
        """Each turn's result. Only the last can fail: what the loop gets past becomes a warning."""
        goes_on = True
        while goes_on:
            if self._plan.max_context:
                self._history.trim(self._plan.max_context)
            result = await self._ask()
            self.turns.append(result)
            goes_on = self._decide(result)
            yield result

    def summary(self) -> dict[str, Any]:
        last = self.turns[-1]
        recovered = [code for turn in self.turns for code in turn.extra.get("recovered", ())]
        return {
            "ok": last.ok,
            "tested": last.tested,
            "turns": len(self.turns),
            "calls": sum(len(turn.calls) for turn in self.turns),
            "answer": last.text if last.ok else None,
            "result_used": last.ok if self._gave_value and last.kind == "text" else None,
            "recovered": list(dict.fromkeys(recovered)),
            "cause": last.lead.to_dict() if last.lead else None,
            "findings": [finding.to_dict() for turn in self.turns for finding in turn.findings],
            "requests": self._session.requests,
            "run": str(self._session.run),
            "failure": last.failure,
        }

    async def _ask(self) -> Result:
        payload, history = self._plan.payload, self._history
        request = payload.request | {"messages": list(history.messages)}
        if self._answered and request.get("tool_choice") not in (None, "auto", "none"):
            del request["tool_choice"]  # a forced call would never let the model answer
        expect_text = self._plan.value if self._gave_value else None if self.turns else payload.expect_text
        facts = history.facts(self._renderer)
        try:
            turn = replace(payload, request=request, expect=self._expected(), expect_text=expect_text)
            result = await self._session.ask(turn, self._session.run.next_folder())
        except CannotTest as error:
            result = Result([error.finding()])
        history.note_tokens(result.reply.prompt_tokens)
        facts |= {"context_tokens": history.estimate(), "estimated": not result.reply.prompt_tokens}
        result.extra |= {"turn": len(self.turns) + 1, "history": facts}
        if facts["role_rendered"] is False and result.tested:
            self._note_unrendered(result, facts["result_role"])
        return result

    def _expected(self) -> Expect | None:
        payload = self._plan.payload
        if self._answered:
            return None
        if self.turns or payload.expect:
            return "call" if self.turns else payload.expect
        may_call = payload.request.get("tools") and payload.request.get("tool_choice") != "none"
        return "call" if may_call and not self._history.rounds() else None

    def _note_unrendered(self, result: Result, role: str) -> None:
        finding = Finding("TOOL_RESULT_DROPPED", f"the template given does not render a result with the role {role}")
        if result.ok and result.kind == "text" and self._gave_value:
            finding.level, finding.fix = "warning", "The answer used the result, so the server has another template."
        self._session.finish([finding])
        result.findings.insert(0, finding)

    def _decide(self, result: Result) -> bool:
        """Whether the loop goes on. If so, the turn and its results are in the history."""
        send_back = any(finding.code in _SENT_BACK for finding in result.errors)
        blocking = [f for f in result.errors if not (f.code in _SENT_BACK or f.code.startswith(_PASSED_OVER))]
        if blocking or not (send_back or result.calls):
            return False
        self._retries = self._retries + 1 if send_back else 0
        if self._retries > MOST_RETRIES and result.lead and result.exchange:
            result.lead.message += f" (after {MOST_RETRIES} tries at putting it right)"
            result.exchange.expect = "call"
            return False
        if len(self.turns) == self._plan.max_turns:
            self._note_last_turn(result)
            return False
        self._history.messages += self._answer(result, write_retry(result) if send_back else "")
        result.extra |= {"recovered": [finding.code for finding in result.errors], "sent_back": send_back}
        for finding in result.errors:
            finding.level = "warning"
        return True

    def _note_last_turn(self, result: Result) -> None:
        finding = Finding("TOO_MANY_TURNS", f"the model is still calling tools at turn {len(self.turns)}")
        self._session.finish([finding])
        if result.ok and result.exchange:
            result.exchange.expect = "text"
        result.findings.insert(len(result.errors), finding)

    def _answer(self, result: Result, complaint: str) -> list[Message]:
        turn = self._session.protocol_for(self._plan.payload).echo(result.reply.document)
        sent = result.reply.calls
        if not sent or not all(as_text(call.name).strip() for call in sent):
            turn.pop("tool_calls", None)
            turn["content"] = turn["content"] or ("(an unusable call)" if complaint else "")
            if complaint:
                return [turn, {"role": "user", "content": complaint}]
            self._history.text_calls = len(result.calls)
            return [turn, results_as_text([self._result_of(call.name) for call in result.calls])]
        recovered = {call.at: call for call in result.calls}
        unplaced = complaint and not any(_is_faulty(result, call.at) for call in sent)
        results = []
        for call, echoed in zip(sent, turn["tool_calls"], strict=False):
            whole = recovered.get(call.at)
            if whole is None or whole.repairs:
                # Servers parse the history's arguments, and refuse the request if they can't.
                echoed["function"] = echoed["function"] | {"arguments": dump_json(whole.args if whole else {})}
            is_sound = whole and not (complaint and (unplaced or _is_faulty(result, call.at)))
            content = self._result_of(whole.name) if whole and is_sound else complaint
            results.append({"role": "tool", "tool_call_id": echoed["id"], "content": content})
        return [turn, *results]

    def _result_of(self, name: str) -> str:
        self._answered = True
        if name in self._plan.results:
            return self._plan.results[name]
        self._gave_value = True
        return as_result(name, self._plan.value)


def _is_faulty(result: Result, call_at: FieldPath) -> bool:
    return any(f.code in _SENT_BACK and f.at and f.at[: len(call_at)] == call_at for f in result.errors)
