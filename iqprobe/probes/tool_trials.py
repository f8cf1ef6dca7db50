"""Try each tool's declaration on an endpoint, one tool in each request. No tool is ever run."""

from dataclasses import dataclass, field, replace
from typing import Any

from iqprobe.checks import other_causes
from iqprobe.client.session import Session
from iqprobe.core.errors import CannotTest
from iqprobe.core.finding import Finding, exit_status, worst_status
from iqprobe.core.result import Result
from iqprobe.inputs.payload import FIRST_LIMIT
from iqprobe.probes.doctor.client import DoctorClient, is_down, is_refused
from iqprobe.probes.doctor.inspector import ServerInspector
from iqprobe.probes.doctor.shared_tasks import together
from iqprobe.probes.offered_tools import request_to_call
from iqprobe.probes.tool_list import ToolListOutcome
from iqprobe.prompts import conversations
from iqprobe.prompts.declarations import PromptWords
from iqprobe.schemas.tools import Tool
from iqprobe.store.failures import FailureStore
from iqprobe.wire.tool_format import CHAT_TOOLS

# The model list, a greeting, the server's context and slots, and whether it renders prompts.
_SETUP_REQUESTS = 10
# The chat request, one more for a model that thinks at length, and those that render the prompt.
_REQUESTS_PER_TOOL = 5
_CONCURRENCY = 8
_UNSEEN_PROMPT = (
    "This endpoint does not show its prompt, so the template may be the cause. To tell, run `iqprobe doctor` on it."
)


@dataclass(frozen=True, slots=True)
class Trial:
    """How one tool fared. Each answer is None if it could not be told."""

    name: str
    accepted: bool | None = None
    reaches_prompt: bool | None = None  # whole
    valid_call: bool | None = None
    findings: list[Finding] = field(default_factory=list)
    run: str | None = None
    failure: str | None = None

    def to_dict(self) -> dict[str, Any]:
        return {
            "name": self.name,
            "accepted": self.accepted,
            "reaches_prompt": self.reaches_prompt,
            "valid_call": self.valid_call,
            "findings": [finding.to_dict() for finding in self.findings],
            "run": self.run,
            "failure": self.failure,
        }


@dataclass(frozen=True, slots=True)
class ToolTrialsOutcome:
    listing: ToolListOutcome
    trials: list[Trial]
    stopped_by: Finding | None  # why some tools were not tried
    requests: int
    run: str

    @property
    def findings(self) -> list[Finding]:
        found = [finding for trial in self.trials for finding in trial.findings]
        found += [*self.listing.findings, *filter(None, [self.stopped_by])]
        return sorted(found, key=lambda finding: not finding.is_error)

    @property
    def exit_status(self) -> int:
        return worst_status(exit_status([finding]) for finding in self.findings)

    def to_dict(self) -> dict[str, Any]:
        return self.listing.to_dict() | {
            "ok": self.exit_status == 0,
            "tested": self.exit_status != 2,
            "findings": [finding.to_dict() for finding in self.findings],
            "probes": [trial.to_dict() for trial in self.trials],
            "requests": self.requests,
            "run": self.run,
        }


def triable(listing: ToolListOutcome) -> list[Tool]:
    return [tool for tool in listing.tools if tool.name and not tool.built_in]


def most_requests(listing: ToolListOutcome) -> int:
    return _SETUP_REQUESTS + _REQUESTS_PER_TOOL * len(triable(listing))


class ToolTrials:
    def __init__(self, session: Session, listing: ToolListOutcome, failures: FailureStore) -> None:
        self._session, self._listing, self._failures = session, listing, failures
        self._client = DoctorClient(session, seed=0)
        self._stopped_by: Finding | None = None
        self._trials = [Trial(tool.name) for tool in triable(listing)]

    async def run(self) -> ToolTrialsOutcome:
        session = self._session
        try:
            await self._try_all()
        except CannotTest as error:
            self._stopped_by = session.finish([error.finding()])[0]
        finally:
            await self._client.tasks.cancel()
        outcome = ToolTrialsOutcome(self._listing, self._trials, self._stopped_by, session.requests, str(session.run))
        lead = next((finding for finding in outcome.findings if finding.is_error), None)
        session.run.finish(lead.code if lead else "ok", probes=[trial.to_dict() for trial in self._trials])
        return outcome

    async def _try_all(self) -> None:
        """A greeting goes first, so that a refusal that follows is known to be of the tool."""
        client = self._client
        greeting = await client.send(client.payload(conversations.greeting()))
        if is_refused(greeting) and greeting.lead:
            self._stopped_by = greeting.lead
            return
        client.limit = FIRST_LIMIT
        server = await ServerInspector.open(client, greeting.exchange.model if greeting.exchange else None, None)
        # A lower cap is spent in the list's order, so that each tool that is begun can be finished.
        if (self._session.max_requests or 0) >= most_requests(self._listing):
            client.gate.limit = min(await server.server.slots(server.routes()) or _CONCURRENCY, _CONCURRENCY)
        waiting = iter(enumerate(triable(self._listing)))

        async def work() -> None:
            for index, tool in waiting:
                if self._stopped_by is None:
                    self._trials[index] = await self._try(tool, server)

        await together(*(work() for _ in range(client.gate.limit)))

    async def _try(self, tool: Tool, server: ServerInspector) -> Trial:
        client, declaration = self._client, CHAT_TOOLS.write(tool, {})
        request = conversations.with_tool(conversations.message("user", request_to_call(tool)), tool=declaration)
        reply = await client.ask(client.payload(request, "call"))
        if is_down(reply):
            self._stopped_by = reply.lead
            return Trial(tool.name, run=reply.run)
        if not reply.tested:
            return Trial(tool.name, findings=reply.findings, run=reply.run)
        has_valid_call = reply.ok and bool(reply.calls)
        # An error that quotes the model's output came after the server had taken the tool.
        is_accepted = not is_refused(reply) or bool(reply.refused_output)
        words = await self._prompt_words(declaration, server) if is_accepted else None
        loss = words.loss(tool) if words else None
        cut = other_causes.cut_to_the_context(reply, server.context.tokens if server.context else None)
        judged = replace(reply, findings=self._session.finish(_with_causes(reply, cut or loss)))
        for finding in judged.errors:
            if finding.layer == "model" and words is None:
                finding.doubt = finding.doubt or _UNSEEN_PROMPT
        if not reply.ok:
            self._failures.archive(judged)
        is_whole = False if cut or loss else (True if words else None)
        valid_call = has_valid_call if is_accepted else None
        return Trial(tool.name, is_accepted, is_whole, valid_call, judged.findings, reply.run, judged.failure)

    async def _prompt_words(self, declaration: dict[str, Any], server: ServerInspector) -> PromptWords | None:
        """The question is a greeting, so that the tool's name is in the prompt only if its declaration is."""
        try:
            (prompt,) = await server.render([conversations.greeting() | {"tools": [declaration]}])
        except CannotTest as error:
            self._stopped_by = self._session.finish([error.finding()])[0]
            return None
        return PromptWords(prompt.text) if prompt else None


def _with_causes(reply: Result, loss: Finding | None) -> list[Finding]:
    """The reply's findings, with what was lost of the prompt and what the lint finds put before the model's."""
    if loss and loss.is_error:
        return other_causes.caused_by(loss, reply.findings)
    findings = reply.findings
    if other_causes.may_be_the_models_fault(reply) and (fault := other_causes.fault_of_the_called_tool(reply)):
        findings = other_causes.caused_by(fault, findings)
    return [*findings, loss] if loss else findings
