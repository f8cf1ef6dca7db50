"""Send one request as a run of its own. If its reply fails, try each other cause before the model is blamed."""

from dataclasses import replace

from iqprobe.checks import other_causes
from iqprobe.checks.other_causes import caused_by, may_be_the_models_fault
from iqprobe.checks.stream_comparison import compared_findings
from iqprobe.client.session import Session
from iqprobe.core.errors import CannotTest
from iqprobe.core.result import Result
from iqprobe.inputs.payload import Payload
from iqprobe.probes.landing import ProbeOutcome
from iqprobe.probes.single import ask_with_room_to_think
from iqprobe.servers.known import server_named
from iqprobe.store.failures import FailureStore
from iqprobe.store.runs import side_folder

# No server's context is smaller than this, so a shorter prompt was not cut.
_LEAST_CONTEXT = 256
_UNSEEN_PROMPT = (
    "One reply does not show whether the template and the server passed the request on whole. "
    "To tell, run `iqprobe doctor{request}` on this endpoint."
)


async def probe(session: Session, payload: Payload, failures: FailureStore) -> ProbeOutcome:
    result = await ask_with_room_to_think(session, payload, session.run.folder)
    await _look_for_other_causes(session, payload, result)
    failures.archive(result)
    outcome = ProbeOutcome(result)
    session.run.finish(result.lead.code if result.lead else "ok", results=[outcome.to_dict()])
    return outcome


async def _look_for_other_causes(session: Session, payload: Payload, result: Result) -> None:
    if cut := other_causes.cut_to_the_context(result, await _context_length(session, result)):
        if all(finding.code != cut.code for finding in result.findings):
            result.findings = session.finish(caused_by(cut, result.findings))
        return
    if may_be_the_models_fault(result) and result.exchange and result.exchange.stream and session.has_budget:
        result.findings = session.finish(compared_findings(result, await _ask_unstreamed(session, payload, result)))
    if may_be_the_models_fault(result) and (fault := other_causes.fault_of_the_called_tool(result)):
        result.findings = session.finish(caused_by(fault, result.findings))
    doubt = _UNSEEN_PROMPT.format(request="" if payload.built_in else f" {session.run}")
    for finding in result.errors:
        if finding.layer == "model":
            finding.doubt = finding.doubt or doubt


async def _context_length(session: Session, result: Result) -> int | None:
    """The server is asked only if the reply may be to a prompt that was cut."""
    tokens = result.reply.prompt_tokens or 0
    is_suspect = may_be_the_models_fault(result) or other_causes.is_round(tokens)
    if not (is_suspect and tokens >= _LEAST_CONTEXT and result.exchange) or result.gateway:
        return None
    from iqprobe.probes.doctor.client import DoctorClient
    from iqprobe.probes.doctor.inspector import RecordedRoutes

    routes = RecordedRoutes(DoctorClient(session, seed=0), result.exchange.model)
    try:
        return await server_named(result.server).context_length(routes)
    except CannotTest:
        return None  # --max-requests is used up, and the reply is judged without it


async def _ask_unstreamed(session: Session, payload: Payload, streamed: Result) -> Result:
    """The request as it was last sent, since iqprobe may have raised its limit."""
    assert streamed.exchange
    sent = streamed.exchange
    unstreamed = replace(payload, request=dict(sent.request), protocol=sent.protocol, built_in=False)
    unstreamed.set_stream(False)
    return await session.ask(unstreamed, side_folder(session.run.folder), retry_busy=False)
