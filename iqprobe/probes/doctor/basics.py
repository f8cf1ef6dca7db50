"""The lowest rungs: a reply arrives, and the model sees the messages, laid out as it expects."""

from iqprobe.core.finding import Finding
from iqprobe.core.jsontext import clip
from iqprobe.core.result import Result
from iqprobe.inputs.payload import FIRST_LIMIT
from iqprobe.probes.doctor import layout, scripts
from iqprobe.probes.doctor.diagnosis import Check, failed, failed_request
from iqprobe.probes.doctor.exam import Exam, not_proven, quoted
from iqprobe.probes.doctor.remedies import template_fault
from iqprobe.probes.doctor.scripts import ANSWER, FOLLOW_UP, HELLO, QUESTION, WEATHER_PROMPT, chat, said, with_tool
from iqprobe.probes.doctor.sight import MARK, Sighting
from iqprobe.probes.doctor.visit import halt_if_down, is_thinking

# The server did its part; a bad template may be why the model did not.
_BAD_TEXT = ("EMPTY_MESSAGE", "TEXT_UNREADABLE")
_SAME_OPENING = 200
_FEWEST_TOKENS = 7  # that the longer of two messages could count


def _stopped_by(ping: Result, code: str) -> bool:
    return ping.lead is not None and ping.lead.code == code


async def reach(exam: Exam) -> Check:
    ping = exam.ping = await exam.visit.start(exam.visit.payload(scripts.USER.carry("")))
    if not (ping.tested or _stopped_by(ping, "AUTH_FAILED") or _stopped_by(ping, "UNKNOWN_MODEL")):
        return failed_request(ping)
    return Check("pass", (ping.exchange and ping.exchange.url) or "", ping.run)


async def key(exam: Exam) -> Check:
    if _stopped_by(exam.ping, "AUTH_FAILED"):
        return failed_request(exam.ping)
    if exam.ping.exchange is None:
        return Check("skipped", "no chat request was sent")
    return Check("pass", "" if exam.visit.session.endpoint.key else "none was set or asked for", exam.ping.run)


async def model(exam: Exam) -> Check:
    if _stopped_by(exam.ping, "UNKNOWN_MODEL"):
        return failed_request(exam.ping)
    return Check("pass", exam.visit.model or "the server needs no name", exam.ping.run)


async def text(exam: Exam) -> Check:
    if is_thinking(exam.ping):
        exam.ping = await exam.visit.finish(exam.ping)
    exam.visit.replies.append(ping := exam.ping)
    if ping.lead:
        return failed_request(ping, symptom=ping.lead.code in _BAD_TEXT)
    return Check("pass", quoted(ping, 40), ping.run)


async def prompt(exam: Exam) -> Check:
    rendered = await exam.window.render(scripts.USER.carry(" " + MARK))
    # No count need confirm the server's own rendering: a call further up shows that the message arrives.
    sighting = await (exam.sight.glance if exam.window.is_open else exam.sight.look)(scripts.USER)
    if sighting.fate == "dropped":
        check = exam.sight.blame(sighting)
        if rendered and len(rendered.text) < 200:
            check.evidence.append(f"the whole prompt is {rendered.text!r}")
        return _with_name_hint(exam, check)
    if rendered and rendered.run and rendered.text.strip() == f"{HELLO} {MARK}":
        finding = Finding("TOOLS_NOT_ENABLED", "the model has no chat template, so it can be given no tools")
        template_fault(finding, exam.visit.session.server, "marks the turns, and renders tools, calls and results")
        return failed(finding, rendered.run, "the rendered prompt is the user's message, with nothing around it")
    if sighting.fate != "seen" and (ignored := await _says_the_same_to_all(exam, sighting)):
        return _with_name_hint(exam, ignored)
    return await _turns(exam) or sighting.passed()


def _with_name_hint(exam: Exam, check: Check) -> Check:
    if exam.visit.session.server == "llama.cpp":
        check.findings[0].fix = (
            "Restart llama-server without --chat-template, which takes a name or a path that it doesn't know as the "
            "template's own text. To use a file, pass --chat-template-file FILE."
        )
    return check


async def _says_the_same_to_all(exam: Exam, sighting: Sighting) -> Check | None:
    """A model that never sees the message writes one thing whatever is asked."""
    visit, ping = exam.visit, exam.ping
    if sighting.growth and ping.reply.stop != "length":
        return None
    heard, other = await exam.sight.repeats_a_message()
    call = exam.call = halt_if_down(await visit.start(visit.payload(with_tool(QUESTION), "call")))
    if sighting.growth and not heard and call.reply.text == ping.reply.text:
        # The count says otherwise, so first see whether this is only how a long thought begins.
        roomy = visit.payload(with_tool(QUESTION) | {"max_tokens": FIRST_LIMIT})
        heard = halt_if_down(await visit.start(roomy, visit.experiment_folder())).kind == "tool_calls"
    if heard or call.kind == "tool_calls":
        sighting.brief = "the reply follows from it"
        return None
    evidence = []
    counts = {visit.tokens(result) for result in (ping, other)}
    if len(counts) == 1 and (tokens := counts.pop()) and tokens < _FEWEST_TOKENS:
        evidence.append(f"a short message and a longer one both count {tokens} prompt tokens")
    openings = {(result.reply.text or "")[:_SAME_OPENING] for result in (ping, other, call) if result.reply.has_message}
    if len(openings) == 1 and openings.pop():
        evidence.append(f"different questions get the same reply: {quoted(ping, 50)}")
    if not evidence:
        return None
    finding = template_fault(
        Finding("PROMPT_IGNORED", "the user's message never reaches the model"), visit.session.server
    )
    return failed(finding, other.run, *evidence, alternative="a gateway answers every request from its cache")


async def _turns(exam: Exam) -> Check | None:
    window, server = exam.window, exam.visit.session.server
    opening = await window.render(chat(QUESTION))
    continued = await window.render(chat(QUESTION, said("assistant", ANSWER), said("user", FOLLOW_UP)))
    if not (opening and continued):
        return None
    if evidence := layout.unopened_turn(opening.text, continued.text, WEATHER_PROMPT):
        finding = Finding("GENERATION_PROMPT_MISSING", "the prompt does not open the assistant's turn")
        return failed(template_fault(finding, server), opening.run, evidence)
    fault = layout.turn_fault(continued.text)
    if not fault and (foreign := await window.unknown_tokens(layout.control_tokens(continued.text))):
        fault = Finding("TURN_MARKERS_WRONG", f"the model's vocabulary has no {' or '.join(foreign)}")
    if not fault:
        return None
    shown = f"{continued.title} has {clip(continued.text[continued.text.find(WEATHER_PROMPT) :], 200)!r}"
    check = failed(template_fault(fault, server), continued.run, shown)
    check.symptom = True  # another model's template may lack tools too, which says more
    return check


async def system(exam: Exam) -> Check:
    if refused := await exam.visit.refusal(scripts.SYSTEM.carry("")):
        return failed_request(refused, "the same request without a system message is answered", symptom=refused.tested)
    sighting = await exam.sight.look(scripts.SYSTEM)
    if sighting.fate == "doubted":
        return not_proven("the system message may not reach the model", sighting.run, *sighting.evidence)
    if sighting.fate == "unknown":
        return Check("skipped", "the endpoint shows too little to tell", sighting.run)
    if sighting.fate != "dropped":
        return sighting.passed()
    check = exam.sight.blame(sighting)
    check.symptom = True  # the tools often go in the same turn
    return check
