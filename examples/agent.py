"""A small agent with iqprobe as its parse layer: python examples/agent.py BASE_URL MODEL"""

import json
import sys

import httpx

import iqprobe

PARAMETERS = {"type": "object", "properties": {"city": {"type": "string"}}, "required": ["city"]}
TOOLS = [
    {
        "type": "function",
        "function": {"name": "get_weather", "description": "Get a city's weather.", "parameters": PARAMETERS},
    }
]
FUNCTIONS = {"get_weather": lambda city, **_: f"Light rain in {city}, 17 °C."}


def run(base_url: str, model: str, question: str, max_turns: int = 6) -> str:
    messages: list[dict] = [{"role": "user", "content": question}]
    for turn in range(max_turns):
        request = {"model": model, "messages": messages, "tools": TOOLS}
        response = httpx.post(f"{base_url}/chat/completions", json=request, timeout=120)
        result = iqprobe.check(response.content, request, status=response.status_code)

        if retry := iqprobe.retry_message(result):
            messages.append({"role": "assistant", "content": result.text or ""})
            messages.append({"role": "user", "content": retry})
        # A correct call that the server left in the text has been recovered, and can be run.
        elif any(finding.code != "CALL_IN_CONTENT" for finding in result.errors):
            raise RuntimeError(str(result.lead))  # the model is not at fault, so asking it again would not help
        elif not result.calls:
            return result.text or ""
        else:
            calls = {call.id or f"call_{turn}_{number}": call for number, call in enumerate(result.calls)}
            sent = [
                {"id": call_id, "type": "function", "function": {"name": c.name, "arguments": json.dumps(c.args)}}
                for call_id, c in calls.items()
            ]
            messages.append({"role": "assistant", "content": result.text or "", "tool_calls": sent})
            for call_id, call in calls.items():
                messages.append({"role": "tool", "tool_call_id": call_id, "content": FUNCTIONS[call.name](**call.args)})
    raise RuntimeError(f"no answer after {max_turns} turns")


if __name__ == "__main__":
    print(run(sys.argv[1], sys.argv[2], "What is the weather in Hangzhou?"))
