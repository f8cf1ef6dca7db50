"""A made-up server with a template, a model and a parser, each of which can be given a fault."""

import json
import re
from dataclasses import dataclass

from tests.doctor.gateway import NOT_FOUND
from tests.support.bodies import call, completion, streamed
from tests.support.server import Answer

VALUE = re.compile(r"[A-Z]\d[A-Z]\d\d[A-Z]\d")
HERMES = '<tool_call>{{"name": "{name}", "arguments": {json}}}</tool_call>'
IQUEST = "<iquest_tool_call>{name}{tags}</iquest_tool_call>"
# How each server gives itself away, at the top of a reply and in its choice.
SIGNS = {
    None: ({}, {}),
    "vllm": ({}, {"stop_reason": None}),
    "sglang": ({}, {"matched_stop": None}),
    "mlx-lm": ({"system_fingerprint": "0.28.0-0.29.1-macOS-15.6-arm64"}, {}),
    "lm-studio": ({"stats": {"tokens_per_second": 50}}, {}),
}


def write_call(syntax, name, arguments):
    raw = {key: value if isinstance(value, str) else json.dumps(value) for key, value in arguments.items()}
    tags = "".join(f"<arg_key>{key}</arg_key><arg_value>{value}</arg_value>" for key, value in raw.items())
    return syntax.format(name=name, json=json.dumps(arguments), tags=tags, **raw)


def refusal(message, status=400):
    return Answer({"error": {"message": message}}, status)


@dataclass
class StandIn:
    server: str | None = None
    routes: bool = False  # it has /tokenize, /detokenize and /v1/completions
    drops: str = ""  # "tools", "calls", or a role
    syntax: str = HERMES
    template_syntax: str = ""
    opening: str = "<|start|>assistant\n"
    parses: bool = True
    swallows: bool = False  # the parser eats calls
    thinks: int = 0  # tokens of reasoning before each reply
    parses_thought: bool = True
    calls: bool = True
    uses_results: bool = True
    repeats: bool = True
    cap: int = 10**6
    context: int = 10**6

    def __call__(self, seen):
        if seen.path == "/v1/chat/completions":
            return self.chat(seen.json)
        if not self.routes:
            return NOT_FOUND
        if seen.path == "/tokenize":
            return {"tokens": list(map(ord, self.render(seen.json)))}
        if seen.path == "/detokenize":
            return {"prompt" if self.server == "vllm" else "text": "".join(map(chr, seen.json["tokens"]))}
        if seen.path == "/v1/completions":
            return {"choices": [{"text": self.generate(seen.json["prompt"])}]}
        return {"data": [{"id": "m", "max_model_len": self.context}]} if seen.path == "/v1/models" else NOT_FOUND

    def render(self, request):
        tools = request.get("tools") if self.drops != "tools" else None
        turns = [("tools", json.dumps(tools))] if tools else []
        for message in request["messages"]:
            text = message["content"] or ""
            for past in message.get("tool_calls", ()) if self.drops != "calls" else ():
                function, syntax = past["function"], self.template_syntax or self.syntax
                text += write_call(syntax, function["name"], json.loads(function["arguments"]))
            if message["role"] in {"system", "user", "assistant", "tool"} - {self.drops}:
                turns.append((message["role"], text))
        return "".join(f"<|start|>{role}\n{text}<|end|>" for role, text in turns) + self.opening

    def generate(self, prompt):
        question = prompt.rpartition("<|start|>user\n")[2]
        value = VALUE.search(prompt)
        if "<|start|>tool\n" in question or "<|start|>assistant\n<" in question:
            return f"It is {value[0]}." if value and self.uses_results else "It is sunny."
        if value:
            return f"It is {value[0]}." if self.repeats else "Who knows?"
        if (
            self.calls
            and self.opening
            and '"get_weather"' in prompt
            and (cities := re.findall("Hangzhou|Lisbon", question))
        ):
            return "".join(write_call(self.syntax, "get_weather", {"city": city}) for city in cities)
        return "Good day." if "hello" in question else "I can't look that up."

    def chat(self, request):
        prompt = self.render(request)
        length = len(re.findall(r"[^\W_]+|\S", prompt))
        if length > self.context:
            return refusal(f"This model's maximum context length is {self.context} tokens.")
        limit = min(request.get("max_tokens") or request.get("max_completion_tokens") or self.cap, self.cap)
        output, thought = self.generate(prompt), "hm " * min(self.thinks, limit)
        needed = self.thinks + len(output) // 4
        finish = "length" if needed > limit else None
        for stop in request.get("stop", ()):
            output = output.partition(stop)[0]
        output = output[: max(limit - self.thinks, 0) * 4] if finish else output
        cities = re.findall("Hangzhou|Lisbon", output) if self.parses and output.endswith("call>") else []
        calls = [call(json.dumps({"city": city}), id=f"call_{length}{n}") for n, city in enumerate(cities)]
        text, fields = "" if calls else output, {"reasoning_content": thought} if thought else {}
        if not self.parses_thought:
            text, fields = thought + "</think>" * (limit > self.thinks) + text, {}
        reply = completion(text, () if self.swallows else calls, finish, (length, min(needed, limit)), **fields)
        top, in_choice = SIGNS[self.server]
        reply["choices"][0] |= in_choice
        return streamed(reply, 12) if request.get("stream") else reply | top
