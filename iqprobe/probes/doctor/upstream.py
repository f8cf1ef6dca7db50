"""Repeat a step that failed through a gateway on the server behind it, and say which of the two is at fault."""

import time
from collections.abc import Mapping
from copy import copy
from dataclasses import replace

from iqprobe.client.endpoint import Endpoint, choose_endpoint
from iqprobe.client.session import Session
from iqprobe.core.errors import CannotTest
from iqprobe.core.finding import Finding
from iqprobe.core.result import SeenGateway
from iqprobe.probes.doctor.diagnosis import Check, Diagnosis, UpstreamTest, Usage, deciding_check
from iqprobe.probes.doctor.runner import Doctor
from iqprobe.probes.doctor.step import DoctorOptions
from iqprobe.probes.doctor.step_runner import MOST_REQUESTS
from iqprobe.probes.doctor.steps import connection, prompt, tools
from iqprobe.probes.doctor.steps.call import call
from iqprobe.probes.doctor.steps.consistency import consistency
from iqprobe.servers.gateways.known import gateway_named
from iqprobe.store.failures import FailureStore
from iqprobe.store.masking import mask_url
from iqprobe.store.runs import RunStore
from iqprobe.wire.protocols import CHAT, PROTOCOLS

KEY_VARIABLE = "IQPROBE_UPSTREAM_API_KEY"
# These all read one reply, so none of them has passed until the greeting is answered.
_GREETING_STEPS = [step.name for step in (connection.reach, connection.key, connection.model, connection.text)]
_PROMPT_STEPS = [step.name for step in (prompt.prompt, prompt.system, tools.tools)]
# With these, no request got as far as the gateway, or none can be sent any more.
_NOT_ABOUT_THE_SERVER = ("CONNECT_FAILED", "BAD_INPUT", "OVER_LIMIT", "STORE_FAILED")
# The usual fixes for these name options that apply to the gateway.
_UPSTREAM_FIXES = {
    "AUTH_FAILED": f"Put the server's own key in {KEY_VARIABLE}. The gateway's key is never sent there.",
    "UNKNOWN_MODEL": "Pass --upstream-model with the name that the server has for this model.",
    "CONNECT_FAILED": "Start the server, or correct the URL of --upstream.",
    "WRONG_PATH": "Correct the path in the URL of --upstream.",
}


def choose_upstream(environ: Mapping[str, str], where: str, model: str | None, timeout: float | None) -> Endpoint:
    """`where` is a URL, or an endpoint of iqprobe.toml. None of the gateway's settings apply to it."""
    if "/" in where or ":" in where:
        own_key = {"IQPROBE_API_KEY": environ.get(KEY_VARIABLE, "")}
        return choose_endpoint(own_key, base_url=where, model=model, timeout=timeout)
    without_model = {name: value for name, value in environ.items() if name != "IQPROBE_MODEL"}
    return choose_endpoint(without_model, name=where, model=model, timeout=timeout)


def needs_comparison(diagnosis: Diagnosis) -> bool:
    return diagnosis.cause is not None and diagnosis.cause.code not in _NOT_ABOUT_THE_SERVER


class UpstreamComparison:
    """`gateway` is the session of the diagnosis. `max_requests` covers its requests and these together."""

    def __init__(
        self, gateway: Session, upstream: Endpoint, seed: int, options: DoctorOptions, max_requests: int | None
    ) -> None:
        self._gateway, self._upstream, self._seed, self._options = gateway, upstream, seed, options
        self.budget = MOST_REQUESTS if max_requests is None else min(MOST_REQUESTS, max_requests - gateway.requests)
        self._sessions: list[Session] = []

    async def run(self, through: Diagnosis, failures: FailureStore) -> Diagnosis:
        """The diagnosis that was made through the gateway, corrected by what the server itself does."""
        failed = deciding_check(through.checks)
        assert failed
        started = time.monotonic()
        protocol = self._upstream.protocol or through.protocol or CHAT.name
        direct = await self._diagnose(through, failed, protocol, failures)
        if direct.cause and direct.cause.code == "WRONG_PATH" and self._may_use_chat_instead_of(protocol):
            direct = await self._diagnose(through, failed, CHAT.name, failures)
        url = mask_url(self._upstream.base_url)
        compared = _compare(through, failed, direct, url, self._gateway.gateway or SeenGateway(""))
        sessions = [self._gateway, *self._sessions]
        compared = replace(
            compared,
            server=direct.server or through.server,
            server_version=direct.server_version or through.server_version,
            requests=sum(each.requests for each in sessions),
            usage=Usage(sum(s.prompt_tokens for s in sessions), sum(s.completion_tokens for s in sessions)),
            seconds=round(through.seconds + time.monotonic() - started, 2),
        )
        self._gateway.run.finish(compared.verdict, report=compared.to_dict())
        return compared

    def _may_use_chat_instead_of(self, protocol: str) -> bool:
        """A gateway translates a protocol that the server lacks, nearly always into OpenAI Chat."""
        own = self._options.own_request
        return protocol != CHAT.name and not self._upstream.protocol and not (own and own.protocol)

    async def _diagnose(self, through: Diagnosis, failed: Check, protocol: str, failures: FailureStore) -> Diagnosis:
        rules = self._gateway.rules
        name = f"upstream-{protocol}"
        run = RunStore(self._gateway.run.folder).create("doctor", name, levels=dict(rules.levels))
        budget = self.budget - sum(each.requests for each in self._sessions)
        async with Session(replace(self._upstream, protocol=protocol), run, rules, budget) as session:
            self._sessions.append(session)
            try:
                session.endpoint.model = self._upstream.model or await self._find_model(session, through)
            except CannotTest as error:
                return Diagnosis.of_checks([Check("inconclusive", findings=(error.finding(),))], run=str(run))
            doctor = Doctor(session, self._seed, replace(self._options, last_step=_last_step(failed)))
            async for _ in doctor.run():
                pass
        return doctor.conclude(failures)

    async def _find_model(self, session: Session, through: Diagnosis) -> str | None:
        """The server's only model, or the one that the gateway names. If it has neither, the server will refuse."""
        listed = await session.list_models(PROTOCOLS[session.endpoint.protocol or CHAT.name], session.run.folder)
        if len(listed) == 1:
            return listed[0]
        configured = self._gateway.gateway.model if self._gateway.gateway else ""
        names = [name for full in (configured, through.model or "") for name in (full, full.partition("/")[2]) if name]
        matches = (model for name in names for model in listed if name in (model, model.removesuffix(":latest")))
        return next(matches, through.model)


def _compare(through: Diagnosis, failed: Check, direct: Diagnosis, url: str, gateway: SeenGateway) -> Diagnosis:
    tested = UpstreamTest(url, direct.model, direct.protocol, direct.run)
    through = replace(through, upstream=tested)
    if direct.verdict == "broken" or _is_down(direct, failed):
        blamed = replace(_blame_the_server(through, direct), upstream=replace(tested, at_fault="server"))
        both = f'the step "{failed.title}" fails only through the gateway, so run doctor again after this fix'
        return _noting(blamed, both) if _has_passed(direct, failed.name) else blamed
    if not (direct.verdict == "ready" or _has_passed(direct, _last_step(failed))):
        return _server_not_tested(through, direct)
    if failed.name == consistency.name:
        other = "the gateway sends some requests to another server, which is set up differently"
        return replace(_noting(through, "this one server behaves the same each time"), alternative=other)
    if failed.lead and failed.lead.layer == "model" and any(f.code == failed.lead.code for f in direct.findings):
        return _noting(through, "on the server itself, the model does this too, though not at every try")
    through = _noting(through, f'on the server itself, the step "{failed.title}" passes')
    return replace(_blame_the_gateway(through, gateway), upstream=replace(tested, at_fault="gateway"))


def _noting(diagnosis: Diagnosis, evidence: str) -> Diagnosis:
    return replace(diagnosis, evidence=[*diagnosis.evidence, evidence])


def _has_passed(direct: Diagnosis, step_name: str) -> bool:
    return any(check.name == step_name and check.status == "pass" for check in direct.checks)


def _last_step(failed: Check) -> str:
    """How far the server must get to be cleared. Through a gateway, a lost call can look like a lost prompt."""
    if failed.name in _GREETING_STEPS:
        return connection.text.name
    return call.name if failed.name in _PROMPT_STEPS else failed.name


def _is_down(direct: Diagnosis, failed: Check) -> bool:
    """If the gateway answered a greeting, the server is up, and it is iqprobe that can't reach it."""
    had_no_answer = failed.name in _GREETING_STEPS
    return had_no_answer and direct.cause is not None and direct.cause.code in ("CONNECT_FAILED", "UNAVAILABLE")


def _blame_the_gateway(through: Diagnosis, seen: SeenGateway) -> Diagnosis:
    assert through.cause
    gateway, cause = gateway_named(seen.name), copy(through.cause)
    if cause.code == "NOT_PROVEN":
        cause = Finding("GATEWAY_DIVERGES", f"through {gateway.title}, {cause.message}")
    fix = gateway.fix(cause, seen.model)
    if cause.untested:  # its own fix may still hold, as for a wrong key or a rate limit
        cause.fix = f"{cause.fix} {fix}"
    else:
        cause.blame("transport", fix)
    return replace(
        through,
        verdict="inconclusive" if cause.untested else "broken",
        cause=cause,
        alternative=f"{gateway.title} sends these requests to another server or model than the one that was tested",
        findings=[cause, *(f for f in through.findings if f is not through.cause)],
    )


def _blame_the_server(through: Diagnosis, direct: Diagnosis) -> Diagnosis:
    assert direct.cause
    if direct.cause.untested:
        direct.cause.fix = _upstream_fix(direct.cause)
    return replace(
        through,
        verdict=direct.verdict,
        cause=direct.cause,
        evidence=["the server itself fails, without the gateway", *direct.evidence],
        alternative=direct.alternative,
        findings=direct.findings,
    )


def _server_not_tested(through: Diagnosis, direct: Diagnosis) -> Diagnosis:
    reason = f": {direct.cause}. {_upstream_fix(direct.cause)}" if direct.cause else ""
    return _noting(through, f"the server itself could not be tested{reason}")


def _upstream_fix(cause: Finding) -> str:
    return _UPSTREAM_FIXES.get(cause.code) or cause.fix
