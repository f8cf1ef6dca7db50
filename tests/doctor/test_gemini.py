"""The one protocol that no lab server speaks."""

import json

import pytest

from tests.doctor.gateway import NOT_FOUND
from tests.doctor.reading import READY, outcome
from tests.doctor.standin import StandIn, refusal
from tests.support.bodies import call, sse


def as_chat(request):
    system = request.get("systemInstruction")
    messages = [{"role": "system", "content": system["parts"][0]["text"]}] if system else []
    for content in request["contents"]:
        parts = content["parts"]
        results = [part["functionResponse"]["response"] for part in parts if "functionResponse" in part]
        calls = [part["functionCall"] for part in parts if "functionCall" in part]
        turn = {
            "role": content["role"].replace("model", "assistant"),
            "content": "".join(part.get("text", "") for part in parts),
            "tool_calls": [call(json.dumps(past["args"]), past["name"]) for past in calls],
        }
        messages += [{"role": "tool", "content": str(result)} for result in results] or [turn]
    limit = request["generationConfig"]["maxOutputTokens"]
    return {"messages": messages, "tools": request.get("tools"), "max_tokens": limit}


def gemini(server):
    def answer(seen):
        if "enerateContent" not in seen.path:
            return NOT_FOUND
        if b'functionCall"' in seen.body and b"c2lnbmVk" not in seen.body:
            return refusal("Function call is missing a thought_signature")
        reply = server.chat(as_chat(seen.json))
        (choice,) = reply["choices"]
        parts = [
            {"functionCall": {"name": "get_weather", "args": json.loads(made["function"]["arguments"])}}
            for made in choice["message"].get("tool_calls", ())
        ] or [{"text": choice["message"]["content"]}]
        parts[0]["thoughtSignature"] = "c2lnbmVk"
        reason = "MAX_TOKENS" if choice["finish_reason"] == "length" else "STOP"
        body = {
            "candidates": [{"content": {"role": "model", "parts": parts}, "finishReason": reason}],
            "usageMetadata": {"promptTokenCount": reply["usage"]["prompt_tokens"]},
        }
        return sse(body, done=False) if "stream" in seen.path else body

    return answer


@pytest.mark.parametrize(("drops", "wanted"), [("", READY), ("tool", ("broken", "TOOL_RESULT_DROPPED", "template"))])
def test_doctor(doctor, serve, drops, wanted):
    assert outcome(doctor(serve(gemini(StandIn(drops=drops))).root, "--protocol", "gemini")) == wanted


def test_loop_sends_the_signature_back(cli, serve):
    url = serve(gemini(StandIn())).root
    assert cli("loop", "--base-url", url, "--model", "m", "--protocol", "gemini").status == 0
