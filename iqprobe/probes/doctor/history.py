"""The second turn: the call and its result reach the model whole, and the model uses the result."""

import html
from dataclasses import replace

from iqprobe.core.finding import Finding
from iqprobe.core.jsontext import dump_json
from iqprobe.core.result import Result
from iqprobe.probes.doctor import layout, scripts
from iqprobe.probes.doctor.calling import LEFT_IN_TEXT, NAMED_PARSERS, model_output
from iqprobe.probes.doctor.diagnosis import Check, failed, failed_request
from iqprobe.probes.doctor.exam import Exam, not_proven, quoted
from iqprobe.probes.doctor.remedies import gateway_fault, template_fault
from iqprobe.probes.doctor.scripts import CITY, FILLER, QUESTION, RESULT, TOOL, Request, said, with_tool
from iqprobe.probes.doctor.sight import MARK, Sighting
from iqprobe.prompts.unguessable import as_result, repeats, unguessable

_LONG = FILLER * 100
_ADDS_HISTORY = "the first turn works; this one adds the call and its result"
_QUOTES = ' "a"' * 10


def _second_turn(exam: Exam) -> Request:
    turn = exam.visit.past.turn
    results = [said("tool", as_result(TOOL, exam.value)) | {"tool_call_id": call["id"]} for call in turn["tool_calls"]]
    return with_tool(QUESTION, turn, *results)


async def call_kept(exam: Exam) -> Check:
    visit, lead = exam.visit, exam.call.lead
    in_text = lead is not None and lead.code in LEFT_IN_TEXT
    part = scripts.past_call(visit.past)
    if exam.has_call:
        exam.value = unguessable(visit.chance)
        payload = replace(visit.payload(_second_turn(exam), stream=True), expect_text=exam.value)
        exam.second_turn = await visit.ask(payload)
        if not (exam.second_turn.reply.has_message and exam.second_turn.tested):
            return failed_request(exam.second_turn, _ADDS_HISTORY)
    elif not (in_text or exam.window.renders or (lead and lead.code == "ERROR_IN_BODY")):
        return Check("skipped")
    elif not await _server_renders(exam, part) and (refused := await visit.refusal(part.carry(""))):
        return _also_breaks_parsing(exam, failed_request(refused, "a call and its result in the history cause it"))
    sighting = await exam.sight.look(part, suspected=in_text)
    if fault := exam.sight.blame(sighting) if sighting.fate == "dropped" else await _call_as_written(exam):
        return _also_breaks_parsing(exam, fault)
    if in_text:
        _clear_the_template(exam, sighting)
    if sighting.fate in ("unknown", "doubted"):
        message = "nothing shows that a call in the history reaches the model"
        return not_proven(message, sighting.run, *sighting.evidence)
    return sighting.passed()


async def _server_renders(exam: Exam, part: scripts.Part) -> bool:
    return exam.window.is_open and await exam.window.render(part.carry("")) is not None


def _also_breaks_parsing(exam: Exam, check: Check) -> Check:
    if not exam.has_call and check.findings[0].layer == "template":
        check.evidence.append("a server that builds its parser from the template then fails to read calls")
    return check


def _clear_the_template(exam: Exam, sighting: Sighting) -> None:
    check = next(check for check in exam.visit.checks if check.name == "call")
    if not sighting.rendered:
        check.alternative = "the template writes calls in another syntax than the model; --template would tell"
        return
    check.evidence.append("the template writes calls in the same syntax, so it is not at fault")
    if exam.visit.session.server == "llama.cpp" and exam.call.lead and exam.call.lead.code == "CALL_IN_CONTENT":
        exam.call.lead.fix = "Restart llama-server with --jinja and without --skip-chat-parsing."


async def _call_as_written(exam: Exam) -> Check | None:
    visit, server, dialects = exam.visit, exam.visit.session.server, exam.visit.session.rules.dialects
    prompt = await exam.window.render(visit.past.after((CITY, RESULT)))
    if prompt is None:
        return await exam.first_dropped(scripts.past_name(visit.past)) or await _counted_encoding(exam)
    written = layout.written_call(prompt.text)
    shown = f"the template writes {layout.shown_call(written)}"
    if TOOL not in written and visit.past.turn["tool_calls"][0]["id"] not in written:
        finding = Finding("TEMPLATE_CORRUPTS", "a call in the history loses its tool's name")
        return failed(template_fault(finding, server, "writes each call's name"), prompt.run, shown)
    if fault := layout.call_fault(written, dialects):
        need = "writes arguments as plain JSON" if fault.code == "TEMPLATE_CORRUPTS" else ""
        return failed(template_fault(fault, server, need), prompt.run, shown)
    output = "" if exam.has_call else model_output(exam.call)
    in_doubt = server in NAMED_PARSERS or not exam.has_call or layout.asks_for_another_syntax(prompt.text)
    # A parser's error may quote only the end of the call.
    if in_doubt and not layout.holds_call(output, dialects):
        output = raw[0] if (raw := await exam.window.raw_output(with_tool(QUESTION))) else output
    if fault := layout.mismatch(output, written, dialects):
        return failed(template_fault(fault, server), prompt.run, f"the model writes {layout.shown_call(output)}", shown)
    return None


async def _counted_encoding(exam: Exam) -> Check | None:
    """Quotes cost more tokens each time that they are escaped."""
    once = dump_json(_QUOTES)[1:-1]
    if await _costs_as_much(exam, scripts.past_call(exam.visit.past), _QUOTES, once, dump_json(once)[1:-1]):
        finding = Finding("TEMPLATE_DOUBLE_ENCODES", "arguments in the history reach the model as a quoted string")
        evidence = "quotes in an argument cost as many tokens as quotes that are escaped twice"
        return failed(template_fault(finding, exam.visit.session.server), exam.second_turn.run, evidence)
    return None


async def _costs_as_much(exam: Exam, part: scripts.Part, text: str, sound: str, damaged: str) -> bool:
    """Whether `text` in that part counts nearer to `damaged` than to `sound`. Only the server's own count will do."""
    if not exam.visit.has_own_count:
        return False
    costs = []
    for where, words in ((part, text), (scripts.USER, sound), (scripts.USER, damaged)):
        if (counts := await exam.sight.lengthened(where.carry(""), where.carry(words))) is None:
            return False
        costs.append(counts[1] - counts[0])
    cost, if_sound, if_damaged = costs
    return if_damaged - if_sound >= 6 and abs(cost - if_damaged) < abs(cost - if_sound)


async def result_used(exam: Exam) -> Check:
    if not exam.has_call:
        return Check("skipped")
    answer = exam.second_turn
    if answer.lead and answer.lead.layer != "model" and answer.lead.code != "EMPTY_MESSAGE":
        return failed_request(answer, _ADDS_HISTORY)
    if _uses(answer, exam.value):
        check = Check("pass", f"the answer holds its random {exam.value}", answer.run)
    else:
        check = await _explain_unused(exam)
    if check.status == "pass" or (check.lead and check.lead.layer == "model"):
        return await _result_as_written(exam) or check
    return check


def _uses(answer: Result, value: str) -> bool:
    return answer.ok and value.casefold() in (answer.text or "").casefold()


async def _explain_unused(exam: Exam) -> Check:
    visit, answer, value = exam.visit, exam.second_turn, exam.value
    told = f"given the result {as_result(TOOL, value)}, the model " + (
        "calls the tool again" if answer.calls else f"says {quoted(answer)}"
    )
    part = scripts.past_result(visit.past)
    sighting = await exam.sight.look(part, suspected=True)
    if sighting.fate == "dropped" and not repeats(answer, value) and sighting.growth != "grows":
        return await _dropped(exam, sighting, told)
    plain = await visit.experiment(replace(visit.payload(_second_turn(exam)), expect_text=value))
    if _uses(plain, value):
        again = await visit.experiment(visit.sent(answer))
        if _uses(again, value):
            return Check("pass", f"at the second try, the answer holds its random {value}", again.run)
        finding = Finding("STREAM_DIVERGES", "the answer holds the tool's result only when it is not streamed")
        return failed(finding, again.run, f"unstreamed: {quoted(plain)}", f"streamed: {quoted(again)}")
    if sighting.fate == "dropped" and not repeats(answer, value):
        return await _dropped(exam, sighting, told)
    heard, insisted = await exam.sight.heard(part)
    if heard and insisted.ok and insisted.kind == "text":
        message = "the model used the result only when it was told to repeat it"
        visit.warnings.append(Finding("RESULT_NOT_USED", message, level="warning", fix="Try a stronger model."))
        return Check("pass", "told to, the model repeats its random value", insisted.run)
    return await _blame_what_is_left(exam, sighting, told)


async def _dropped(exam: Exam, sighting: Sighting, told: str) -> Check:
    prompt = await exam.window.render(sighting.part.carry(""))
    is_cut = sighting.rendered is False and prompt and RESULT in prompt.text
    check = (is_cut and await _result_as_written(exam)) or exam.sight.blame(sighting)
    check.evidence.append(told)
    return check


async def _blame_what_is_left(exam: Exam, sighting: Sighting, told: str) -> Check:
    answer = exam.second_turn
    if answer.lead and answer.lead.code == "EMPTY_MESSAGE":
        return failed_request(answer, *sighting.evidence, symptom=True)
    if not (sighting.is_proven or repeats(answer, exam.value)):
        message = "the answer lacks the tool's result, and nothing shows whether that reaches the model"
        return not_proven(message, answer.run, told, *sighting.evidence)
    if not sighting.growth and (raw := await exam.window.raw_output(_second_turn(exam))) and exam.value in raw[0]:
        finding = gateway_fault(Finding("TOOL_RESULT_DROPPED", "the tool's result never reaches the model"), "results")
        return failed(finding, raw[1], told, "on the raw completions route, the same prompt gives the value")
    finding = Finding("RESULT_NOT_USED", "the result reaches the model, and its answer ignores it")
    finding.fix = "Use a model that is trained on tool results, or a larger one."
    check = failed(finding, answer.run, *sighting.evidence, told)
    check.result = answer
    if not sighting.rendered:
        check.alternative = "a gateway counts the tokens itself, and the template drops results"
    return check


async def _result_as_written(exam: Exam) -> Check | None:
    past, window, server = exam.visit.past, exam.window, exam.visit.session.server
    part, escaped = (
        scripts.past_result(past),
        Finding("TEMPLATE_CORRUPTS", "<, > and & in a result are escaped as HTML"),
    )
    template_fault(escaped, server, "writes results as they are")
    long = await window.render(part.carry(f" {layout.HTML_TEXT}{_LONG} {MARK}"))
    if long is None:
        signs = f" {layout.HTML_TEXT}" * 3
        if await _costs_as_much(exam, part, signs, signs, html.escape(signs)):
            return failed(escaped, exam.second_turn.run, "they cost as many tokens as their escapes do")
        return None
    if layout.is_escaped(long.text):
        return failed(escaped, long.run, f"{layout.HTML_TEXT!r} is {html.escape(layout.HTML_TEXT)!r} in {long.title}")
    if MARK not in long.text or _LONG not in long.text:
        finding = template_fault(
            Finding("TEMPLATE_CORRUPTS", "a long result is cut short"), server, "renders results whole"
        )
        return failed(finding, long.run, f"part of a result of {len(_LONG):,} characters is missing from {long.title}")
    opening, continued = await window.render(past.after((CITY, RESULT))), await window.render(past.finished())
    if opening and continued and (evidence := layout.unopened_turn(opening.text, continued.text, RESULT)):
        finding = Finding("GENERATION_PROMPT_MISSING", "after a result, the prompt does not open the assistant's turn")
        return failed(template_fault(finding, server), opening.run, evidence)
    return None


async def earlier_turns(exam: Exam) -> Check:
    if not exam.has_call:
        return Check("skipped")
    sightings = []
    for part in scripts.earlier_parts(exam.visit.past):
        sightings.append(await exam.sight.glance(part))
        if sightings[-1].fate == "dropped":
            return exam.sight.blame(sightings[-1])
    if not all(sighting.is_proven for sighting in sightings):
        return Check("skipped", "the endpoint shows too little to tell")
    return Check("pass", "questions, answers, calls and results", sightings[0].run)
