"""Stand-ins that enforce the rules of hosted APIs on the history. Doctor must find a history that each takes."""

import json
import zlib

import pytest

from tests.doctor.gateway import NOT_FOUND
from tests.doctor.reading import READY, outcome, statuses
from tests.doctor.standin import StandIn, refusal
from tests.support.bodies import call, streamed
from tests.support.server import Answer


def signature(*before):
    return f"sig{zlib.crc32(json.dumps(before).encode())}"


def events(*items):
    return "".join(f"event: {item['type']}\ndata: {json.dumps(item)}\n\n" for item in items).encode()


def ask(messages, request, limit):
    reply = StandIn().chat({"messages": messages, "tools": request.get("tools"), "max_tokens": limit})
    (choice,) = reply["choices"]
    usage = {"input_tokens": reply["usage"]["prompt_tokens"], "output_tokens": reply["usage"]["completion_tokens"]}
    return choice["message"], choice["finish_reason"], usage


def chat_api(check, sign):
    def answer(seen):
        if seen.path != "/v1/chat/completions":
            return NOT_FOUND
        if error := check(seen.json["messages"]):
            return refusal(error)
        reply = StandIn().chat(seen.json | {"stream": False})
        sign(reply["choices"][0]["message"], seen.json["messages"])
        return streamed(reply, 12) if seen.json.get("stream") else reply

    return answer


def deepseek(reasoning):
    def check(messages):
        made_up = [turn for turn in messages if turn["role"] == "assistant"]
        if (reasoning or len(made_up) > 1) and any("reasoning_content" not in turn for turn in made_up):
            return "The `reasoning_content` in the thinking mode must be passed back to the API."
        return None

    return chat_api(check, lambda turn, before: turn.update(reasoning))


def gemini_chat():
    def check(messages):
        for index, turn in enumerate(messages):
            for made in turn.get("tool_calls", [])[:1]:
                given = made.get("extra_content", {}).get("google", {}).get("thought_signature")
                if given not in (signature(messages[:index]), "skip_thought_signature_validator"):
                    return "Corrupted thought signature." if given else "Function call is missing a thought_signature"
        return None

    def sign(turn, before):
        for made in turn.get("tool_calls", [])[:1]:
            made["extra_content"] = {"google": {"thought_signature": signature(before)}}

    return chat_api(check, sign)


def anthropic(seen):
    """Its thinking blocks are bound to all that came before them, and it thinks only adaptively."""
    if seen.path != "/v1/messages":
        return NOT_FOUND
    request = seen.json
    if unknown := request.keys() & {"reasoning_effort", "chat_template_kwargs"}:
        return refusal(f"{unknown.pop()}: Extra inputs are not permitted")
    mode = request.get("thinking", {}).get("type")
    if mode == "enabled":
        return refusal('"thinking.type.enabled" is not supported for this model.')
    messages = [{"role": "system", "content": block["text"]} for block in request.get("system", [])]
    for turn in request["messages"]:
        blocks = [{"type": "text", "text": turn["content"]}] if isinstance(turn["content"], str) else turn["content"]
        if any(block.get("signature", signature(messages)) != signature(messages) for block in blocks):
            return refusal("Invalid `signature` in `thinking` block. The block is bound to a different conversation.")
        calls = [call(json.dumps(block["input"]), block["name"]) for block in blocks if block["type"] == "tool_use"]
        results = [{"role": "tool", "content": str(block["content"])} for block in blocks if "tool_use_id" in block]
        text = "".join(block.get("text", "") for block in blocks)
        messages += results or [{"role": turn["role"], "content": text, "tool_calls": calls}]
    turn, finish, usage = ask(messages, request, request["max_tokens"])
    content = [] if mode == "disabled" else [{"type": "thinking", "thinking": "Hm.", "signature": signature(messages)}]
    content += [
        {
            "type": "tool_use",
            "id": made["id"],
            "name": "get_weather",
            "input": json.loads(made["function"]["arguments"]),
        }
        for made in turn.get("tool_calls", ())
    ] or [{"type": "text", "text": turn["content"]}]
    stop = {"stop_reason": {"length": "max_tokens", "tool_calls": "tool_use"}.get(finish, "end_turn")}
    body = {"type": "message", "id": "msg_1", "role": "assistant", "content": content, "usage": usage} | stop
    if not request.get("stream"):
        return body
    items = [{"type": "message_start", "message": body | {"content": [], "stop_reason": None}}]
    for index, block in enumerate(content):
        items += [
            {"type": "content_block_start", "index": index, "content_block": block},
            {"type": "content_block_stop", "index": index},
        ]
    return events(*items, {"type": "message_delta", "delta": stop, "usage": usage}, {"type": "message_stop"})


def responses(seen):
    """An id may not repeat, and a reasoning item and the item that followed it need each other."""
    if seen.path != "/v1/responses":
        return NOT_FOUND
    request, messages = seen.json, []
    ids = [item.get("id", "") for item in request["input"]]
    if len(set(filter(None, ids))) < len(list(filter(None, ids))):
        return refusal("Duplicate item found with id rs_1.")
    for before, item_id in zip(["", *ids], [*ids, ""], strict=True):
        if before.startswith("rs_") and not item_id.startswith(("fc_", "msg_")):
            return refusal(f"Item '{before}' of type 'reasoning' was provided without its required following item.")
    for item in request["input"]:
        if item.get("type") == "function_call":
            messages.append({"role": "assistant", "content": "", "tool_calls": [call(item["arguments"], item["name"])]})
        elif item.get("type") == "function_call_output":
            messages.append({"role": "tool", "content": item["output"]})
        elif "role" in item:
            messages.append({"role": item["role"], "content": str(item["content"])})
    if "instructions" in request:
        messages.insert(0, {"role": "system", "content": request["instructions"]})
    turn, finish, usage = ask(messages, request, request["max_output_tokens"])
    output = [
        {"type": "function_call", "id": f"fc_{made['id']}", "call_id": made["id"], **made["function"]}
        for made in turn.get("tool_calls", ())
    ] or [{"type": "message", "id": "msg_1", "content": [{"type": "output_text", "text": turn["content"]}]}]
    output.insert(0, {"type": "reasoning", "id": "rs_1", "summary": []})
    thinks = request.get("reasoning", {}).get("effort") != "none"
    usage["output_tokens_details"] = {"reasoning_tokens": 5 if thinks else 0}
    body = {"object": "response", "status": "completed", "output": output, "usage": usage}
    if finish == "length":
        body |= {"status": "incomplete", "incomplete_details": {"reason": "max_output_tokens"}}
    if not request.get("stream"):
        return body
    items = [{"type": "response.created", "response": body | {"status": "in_progress", "output": []}}]
    for index, item in enumerate(output):
        items += [
            {"type": f"response.output_item.{stage}", "output_index": index, "item": item}
            for stage in ("added", "done")
        ]
    return events(*items, {"type": f"response.{body['status']}", "response": body})


@pytest.mark.parametrize(
    ("api", "protocol"),
    [
        (deepseek({"reasoning_content": "Hm."}), "openai-chat"),
        (deepseek({}), "openai-chat"),
        (gemini_chat(), "openai-chat"),
        (anthropic, "anthropic"),
        (responses, "openai-responses"),
    ],
    ids=["deepseek", "deepseek-without-reasoning", "gemini", "anthropic", "responses"],
)
def test_no_check_is_skipped(doctor, serve, api, protocol):
    report = doctor(serve(api).url, "--protocol", protocol)
    assert outcome(report) == READY, report["cause"]
    assert {name: status for name, status in statuses(report).items() if status != "pass"} == {}


@pytest.mark.parametrize(("api", "protocol"), [(anthropic, "anthropic"), (responses, "openai-responses")])
def test_each_api_gets_its_own_thinking_switch(doctor, serve, api, protocol):
    report = doctor(serve(api).url, "--protocol", protocol, "--full")
    working = {ability["name"] for ability in report["abilities"] if ability["works"]}
    assert working >= {"thinking on", "thinking off"}


def test_an_api_that_reports_the_token_limit_as_an_error_is_ready(doctor, serve):
    def answer(seen):
        if seen.body and seen.json.get("max_tokens", 0) < 200:
            return refusal("Could not finish the message because max_tokens was reached. Try with higher max_tokens.")
        return StandIn()(seen)

    assert outcome(doctor(serve(answer).url)) == READY


def refusing_calls(output, times=10**6):
    """A server whose parser fails on the model's calls, and quotes them."""
    refused = []

    def answer(seen):
        reply = StandIn()(seen)
        if len(refused) < times and "get_weather" in str(reply):
            refused.append(seen)
            return Answer({"error": {"message": f"Failed to parse input at pos 0: {output}"}}, 500)
        return reply

    return answer


SOUND = '<tool_call>{"name": "get_weather", "arguments": {"city": "Hangzhou"}}</tool_call>'
MISSPELT = SOUND.replace("city", "town")


@pytest.mark.parametrize(
    ("output", "code", "layer"), [(SOUND, "CALL_REFUSED", "server"), (MISSPELT, "ARG_MISSING_REQUIRED", "model")]
)
def test_doctor_judges_the_call_that_an_error_quotes(doctor, serve, output, code, layer):
    assert outcome(doctor(serve(refusing_calls(output)).url)) == ("broken", code, layer)


def test_loop_tells_the_model_what_the_server_refused(cli, serve):
    server = serve(refusing_calls(MISSPELT, times=1))
    assert cli("loop", "--base-url", server.url, "--model", "m").status == 0
    assert any(MISSPELT in str(turn["content"]) for turn in server.seen[-1].json["messages"])
