"""What stands where the GPU would: Granite on llama.cpp, or a script that writes one family's syntax."""

import json
import os
import re
import urllib.request
from collections.abc import Callable
from typing import Any

from tokenizers import Tokenizer

from tests.lab.families import FAMILIES, VOCABULARY_SIZE, Arguments, Family, to_json

Allowed = Callable[[int], bool]  # whether the server's grammar lets this token come next


def _reading(prompt: str, path: str) -> tuple[str, Arguments]:
    """The call with which the coding agent that wrote this prompt reads a file."""
    if "exec_command" in prompt:
        return "exec_command", {"cmd": f"cat {path}"}
    if "filePath" in prompt:
        return "read", {"filePath": path}
    if "file_path" in prompt:
        return "read_file" if "read_file" in prompt else "Read", {"file_path": path}
    return "read", {"path": path}


def _decide(family: Family, prompt: str) -> str:
    """Obey the last turn, knowing only what the prompt shows."""
    head, *turns = re.split(family.inputs, prompt)
    last = turns[-1] if turns else head
    if results := re.findall(r"<tool_response>(.*?)</tool_response>", last, re.S | re.I):
        return "The tool says: " + " ".join(result.strip()[:200] for result in results)
    can_read = re.search(r"exec_command|file_?[pP]ath|\bpath\b", prompt)
    if can_read and (note := re.search(r"Read (/\S+/note\.txt)", last)):
        return family.write([_reading(prompt, note[1])])
    if "station" in last and (name := re.search(r'station (?:is called|named) "?(\w+)', prompt)):
        return f"It is {name[1]}."
    if "Which city" in last and (city := re.search(r"\b[A-Z]\d[A-Z]\d\d[A-Z]\d\b", prompt)):
        return f"It was {city[0]}."
    if "get_weather" in prompt and (cities := re.findall("Hangzhou|Lisbon", last)):
        return family.write([("get_weather", {"city": city}) for city in cities])
    if "save_note" in prompt:
        text = re.search(r'this text: "(.*)"', last)
        author = {"author": {"name": "Ada", "age": 36}} if "Ada" in last else {}
        return family.write([("save_note", {"text": text[1]} if text else author)])
    if "track_order" in prompt and (order := re.search(r"\d{6}", last)):
        return family.write([("track_order", {"order_id": order[0], "limit": 3})])
    if values := re.findall(r"\b[A-Z]\d[A-Z]\d\d[A-Z]\d\b", prompt):
        return "I see " + " ".join(values)
    return "Hello there."


class Scripted:
    """One reply, a token at a time. Where a grammar forbids what it meant to say, it makes a call."""

    def __init__(self, family: Family, tokenizer: Any, prompt_ids: list[int]) -> None:
        prompt = tokenizer.decode(prompt_ids, skip_special_tokens=False)
        sentences = int(os.environ.get("LAB_THOUGHT", "2"))
        thought = family.thought.format(" ".join(["Let me consider the request."] * sentences))
        if not prompt.rstrip().endswith("<think>"):
            opens = family.opens_thought and not prompt.rstrip().endswith("</think>")
            thought = "<think>\n" + thought if opens else ""
        city = {"city": "Hangzhou"}
        listed = [{"name": "get_weather", "parameters": city}]
        forced = family.write([("get_weather", city)]), to_json(listed), to_json(city)
        self._tokenizer, self._end = tokenizer, tokenizer.token_to_id(family.end)
        self._plan, self._forced = self._encode(thought + _decide(family, prompt)), list(forced)

    def _encode(self, text: str) -> list[int]:
        return self._tokenizer.encode(text, add_special_tokens=False).ids

    def next(self, allowed: Allowed | None) -> int:
        token = self._plan.pop(0) if self._plan else self._end
        if allowed is None or allowed(token):
            return token
        if self._forced:
            self._plan = self._encode(self._forced.pop(0))
            return self.next(allowed)
        return next(filter(allowed, (self._end, *range(self._tokenizer.get_vocab_size()))))


class Live:
    """Granite's likeliest allowed token, from llama.cpp."""

    def __init__(self, url: str, prompt_ids: list[int]) -> None:
        self._url, self._ids = url, list(prompt_ids)

    def _likeliest(self, count: int) -> list[int]:
        body = {"prompt": self._ids, "n_predict": 1, "temperature": 0, "return_tokens": True, "n_probs": count}
        with urllib.request.urlopen(self._url + "/completion", json.dumps(body).encode(), timeout=300) as response:
            answer = json.load(response)
        ranked = answer.get("completion_probabilities") or [{"top_logprobs": []}]
        return answer["tokens"] + [entry["id"] for entry in ranked[0]["top_logprobs"]]

    def next(self, allowed: Allowed | None) -> int:
        token = self._likeliest(0)[0]
        if allowed and not allowed(token):
            token = next(filter(allowed, (*self._likeliest(1000), *range(VOCABULARY_SIZE))))
        self._ids.append(token)
        return token


def replier(folder: str) -> Callable[[list[int]], Scripted | Live]:
    """LAB_MODEL is a family's name, or llama.cpp's URL."""
    model = os.environ["LAB_MODEL"]
    if model not in FAMILIES:
        return lambda prompt_ids: Live(model, prompt_ids)
    tokenizer = Tokenizer.from_file(f"{folder}/tokenizer.json")
    return lambda prompt_ids: Scripted(FAMILIES[model], tokenizer, prompt_ids)
