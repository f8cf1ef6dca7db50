"""The first turn: the tools reach the model, and its call comes back parsed, streamed or not."""

from iqprobe.checks.judge import judge_text
from iqprobe.core.finding import Finding
from iqprobe.core.jsontext import clip, dump_json
from iqprobe.core.result import Result
from iqprobe.probes.doctor import layout, scripts
from iqprobe.probes.doctor.diagnosis import Check, failed, failed_request
from iqprobe.probes.doctor.exam import Exam, not_proven, quoted
from iqprobe.probes.doctor.scripts import INSISTENT_PROMPT, QUESTION, TOOL, WEATHER_TOOL, Past, chat, said, with_tool
from iqprobe.probes.doctor.sight import MARK
from iqprobe.probes.doctor.visit import halt_if_down, is_thinking
from iqprobe.wire.protocols import CHAT

# A parser that is made from the template fails when the template does, so these may have a deeper cause.
LEFT_IN_TEXT = ("CALL_IN_CONTENT", "CALL_IN_REASONING")
NAMED_PARSERS = ("vllm", "sglang")
_NOTHING_CAME = ("NO_TOOL_CALL", "EMPTY_MESSAGE", "FINISH_WITHOUT_CALLS")
_LEAST_TURN = 4  # tokens: a word, and the markers around it
_UNSEEN_TEMPLATE = "a template that lays out the turns wrongly, which this endpoint does not show; --template would"


def shown_calls(result: Result) -> str:
    return ", ".join(f"{call.name} {clip(dump_json(call.args), 60)}" for call in result.calls) or "no call"


async def tools(exam: Exam) -> Check:
    visit, sight = exam.visit, exam.sight
    call = exam.call = exam.call if exam.call.run else await visit.start(visit.payload(with_tool(QUESTION), "call"))
    if call.lead and not call.reply.has_message and not await _parser_choked(exam, call):
        return failed_request(call, "the same kind of request without tools is answered")
    if endless := _never_ends(exam.ping, call):
        return endless
    if is_thinking(call):
        call = exam.call = halt_if_down(await visit.finish(call))
    if not _names_the_tool(call):
        prompt = await exam.window.render(scripts.DESCRIPTION.carry(" " + MARK))
        part = scripts.DESCRIPTION if prompt and TOOL in prompt.text else scripts.TOOL_LIST
        exam.tools = await sight.look(part, suspected=call.reply.stop != "length")
        if exam.tools.fate == "dropped":
            check = sight.blame(exam.tools)
            check.evidence.append(f"asked for the weather, the model says {quoted(call)}")
            return check
    else:
        await sight.note_tools_seen(call)
    details = (scripts.PARAMETERS, scripts.DESCRIPTION, scripts.FIRST_TOOL, scripts.SECOND_TOOL)
    if dropped := await exam.first_dropped(*details):
        return dropped
    beside = (scripts.SYSTEM_BESIDE_TOOLS, scripts.TOOLS_BESIDE_SYSTEM)
    if exam.passed("system") and (dropped := await exam.first_dropped(*beside)):
        return dropped
    if exam.tools is None:
        return Check("pass", f"the model asks for {TOOL}", call.run)
    return exam.tools.passed() if exam.tools.is_proven else Check("inconclusive", "not proven", exam.tools.run)


def _never_ends(ping: Result, call: Result) -> Check | None:
    """A model that thinks also runs into a short limit, but not by making call after call."""
    if not (ping.reply.stop == call.reply.stop == "length" and len(call.reply.calls) > 2 and not is_thinking(ping)):
        return None
    finding = Finding("OUTPUT_NEVER_ENDS", "replies end only at the token limit")
    evidence = f"a greeting runs to the limit, and so does a question about one city: {shown_calls(call)}"
    return failed(finding, call.run, evidence, alternative="the template ends turns otherwise than the model does")


async def _parser_choked(exam: Exam, result: Result) -> bool:
    """The error quotes the call, or goes away when the model may write next to nothing."""
    is_vague = result.lead is not None and result.lead.code == "ERROR_IN_BODY"
    return is_vague and (_names_the_tool(result) or (await exam.visit.count(with_tool(QUESTION))).reply.has_message)


def _names_the_tool(result: Result) -> bool:
    return TOOL in dump_json([model_output(result), result.reasoning, [sent.name for sent in result.reply.calls]])


def model_output(result: Result) -> str:
    """A parser's error often quotes what it could not read."""
    return result.reply.text or result.reasoning or result.reply.error or ""


async def call(exam: Exam) -> Check:
    visit = exam.visit
    result = exam.call = await visit.finish(exam.call)
    visit.replies.append(result)
    if result.lead and result.tested:
        return await _explain(exam, result, result.lead)
    return failed_request(result) if result.lead else _accept(exam, result)


def _accept(exam: Exam, result: Result) -> Check:
    exam.call = result
    if result.reply.calls:
        exam.visit.past = Past(exam.visit.protocol.echo(result.reply.document))
    for check in exam.visit.checks:
        if check.name == "tools" and check.status == "inconclusive":
            check.status, check.detail = "pass", f"the model asks for {TOOL}"
    return Check("pass", shown_calls(result), result.run)


async def _explain(exam: Exam, result: Result, lead: Finding) -> Check:
    if lead.code in LEFT_IN_TEXT:
        evidence = f"the model writes {layout.shown_call(model_output(result))}"
        return failed_request(result, evidence, symptom=exam.visit.session.server not in NAMED_PARSERS)
    if lead.code == "ERROR_IN_BODY":
        return failed_request(result, "the error comes only once the model writes its reply", symptom=True)
    if lead.code == "CALL_TRUNCATED" and result.reply.stop == "stop":
        lead.layer, lead.fix = "server", "Remove any stop string that occurs in a call from the server and any gateway."
    if lead.layer != "model" and lead.code not in _NOTHING_CAME:
        return failed_request(result)
    streamed = await exam.visit.experiment(exam.visit.payload(with_tool(QUESTION), "call", stream=True))
    if streamed.ok:
        again = await exam.visit.experiment(exam.visit.payload(with_tool(QUESTION), "call"))
        if again.ok:
            return _accept_second_try(exam, again, lead)
        if lead.code == "NO_TOOL_CALL":
            return _diverges(result, streamed)
        lead.layer, lead.fix = "server", "Stream the request, and bypass any gateway or upgrade the server."
        return failed_request(result, f"streamed, the same request gives {shown_calls(streamed)}")
    if lost := await _lost_after_the_model(exam, result, lead):
        return lost
    if lead.layer != "model":
        return failed_request(result, symptom=True)
    insisted = await exam.visit.ask(exam.visit.payload(with_tool(said("user", INSISTENT_PROMPT)), "call"))
    if insisted.lead is None:
        return _accept_second_try(exam, insisted, lead)
    if insisted.lead.code in LEFT_IN_TEXT or not insisted.tested:
        exam.call = insisted
        return failed_request(insisted, symptom=insisted.tested)
    return await _counted_opening(exam) or _blame_the_model(exam, result, lead)


def _accept_second_try(exam: Exam, result: Result, first: Finding) -> Check:
    first.level, first.message = "warning", f"at the first try, {first.message}"
    exam.visit.warnings.append(first)
    return _accept(exam, result)


async def _lost_after_the_model(exam: Exam, result: Result, lead: Finding) -> Check | None:
    """Give the rendered prompt to the model directly, and see whether it was the one that failed."""
    if (raw := await exam.window.raw_output(with_tool(QUESTION))) is None:
        return None
    output = judge_text(raw[0], [WEATHER_TOOL], exam.visit.session.rules)
    if not (output.ok and output.calls):
        return None
    evidence = f"on the raw completions route, the same prompt gives {layout.shown_call(raw[0])}"
    if lead.code in _NOTHING_CAME:
        finding = Finding("CALL_LOST", "the model makes a call, and the chat route does not deliver it")
        check = failed(finding, raw[1], evidence, f"the chat route gives {quoted(result)}")
        check.symptom = exam.visit.session.server not in NAMED_PARSERS
        return check
    lead.layer, lead.fix = "server", Finding("CALL_LOST", "").fix
    return failed_request(result, evidence)


async def _counted_opening(exam: Exam) -> Check | None:
    """If four one-word turns cost twice what two do, nothing follows the last but perhaps a start token."""
    if exam.window.renders or not await exam.sight.count_is_the_servers():
        return None
    system, user, assistant = (said(role, "red") for role in ("system", "user", "assistant"))
    merged = await exam.sight.lengthened(chat(user), chat(system, user))
    counts = await exam.sight.lengthened(chat(system, user), chat(system, user, assistant, user))
    if not (merged and counts) or 0 < merged[1] - merged[0] < _LEAST_TURN:  # the system text has no turn of its own
        return None
    two, four, run = counts
    if four - two < 2 * _LEAST_TURN or 2 * two - four not in (0, 1):
        return None
    finding = Finding("GENERATION_PROMPT_MISSING", "the prompt does not open the assistant's turn")
    evidence = f"two turns count {two} prompt tokens and four count {four}, which leaves none to open a reply"
    return failed(
        finding, run, evidence, alternative="the template needs no opening, and the model is too weak to call"
    )


def _blame_the_model(exam: Exam, result: Result, lead: Finding) -> Check:
    sighting = exam.tools
    if sighting and not sighting.is_proven:
        message = "no call comes back, and nothing shows whether the tools reach the model"
        check = not_proven(message, result.run, *sighting.evidence)
        lead.level = "warning"
        check.findings.append(lead)
        return check
    if lead.code == "NO_TOOL_CALL":
        lead.fix = "Use a model that is trained to call tools, or a larger one."
    check = failed_request(result, *(sighting.evidence if sighting else ()), "told outright to call it, it fails again")
    check.alternative = None if exam.window.renders else _UNSEEN_TEMPLATE
    return check


async def stream(exam: Exam) -> Check:
    visit, plain = exam.visit, exam.call
    if not exam.has_call:
        return Check("skipped")
    request = {key: visit.sent(plain).request[key] for key in ("messages", "tools")}
    # llama.cpp's own cap holds only where a request sets none. This one is known to end after a few tokens.
    uncapped = exam.window.is_open and visit.session.server == "llama.cpp" and visit.protocol is CHAT
    payload = visit.payload(request | ({"n_predict": -1} if uncapped else {}), "call", stream=True)
    streamed = await visit.start(payload)
    if uncapped and streamed.reply.stop == "length":
        message = (
            f"a request that leaves the limit to the server is cut after {streamed.reply.completion_tokens} tokens"
        )
        return failed(Finding("OUTPUT_CAPPED", message), streamed.run, "with a limit of its own, the same one finishes")
    visit.replies.append(streamed := await visit.finish(streamed))
    if streamed.lead and streamed.lead.layer != "model":
        return failed_request(streamed, "unstreamed, the same request gives a sound call")
    if not _agree(plain, streamed):
        # Sampling may differ from one request to the next. A fault does the same thing again.
        again, plain_again = [await visit.experiment(visit.payload(request, "call", stream=s)) for s in (True, False)]
        if _agree(streamed, again) and _agree(plain, plain_again):
            return _diverges(plain, streamed)
        if not again.ok:
            return not_proven("no sound call came in two streams", again.run, f"the second: {again.lead}")
        return Check("pass", "both give a sound call; the model varies", streamed.run)
    return Check("pass", "the same call", streamed.run)


def _agree(first: Result, second: Result) -> bool:
    return first.ok == second.ok and [(c.name, c.args) for c in first.calls] == [(c.name, c.args) for c in second.calls]


def _diverges(plain: Result, streamed: Result) -> Check:
    finding = Finding("STREAM_DIVERGES", "the same request gives different calls streamed and unstreamed")
    told = [f"{shown_calls(result)}{f' ({result.lead})' if result.lead else ''}" for result in (plain, streamed)]
    return failed(finding, streamed.run, f"unstreamed: {told[0]}", f"streamed: {told[1]}")
