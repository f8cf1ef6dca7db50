"""Ollama."""

from typing import Any

from iqprobe.core.action import Action
from iqprobe.core.errors import BadInput
from iqprobe.core.paths import as_count, as_list, as_text, dig
from iqprobe.servers.server import Completion, Request, Routes, Server, Signs
from iqprobe.wire.protocols import PROTOCOLS

_FIXES = {
    "UNKNOWN_MODEL": "Ask for a name from `ollama list`, or `ollama pull` the model.",
    "DELTA_INDEX_MISSING": "Upgrade Ollama to 0.4.7 or later.",
    "DELTA_INDEX_REUSED": "Upgrade Ollama. Meanwhile, start a new call whenever the id changes, or turn streaming off.",
    "TOOLS_NOT_ENABLED": "Use a model for which `ollama show` lists tools, or give its Modelfile a TEMPLATE with "
    ".Tools.",
    "TEMPLATE_ERROR": "If the request is sound, create the model again from a Modelfile with a corrected TEMPLATE.",
    "TOOL_CHOICE_IGNORED": "Ollama has no tool_choice. Ask for the call in the prompt, or leave tools out to forbid "
    "one.",
}


class Ollama(Server):
    name = "ollama"
    title = "Ollama"
    signs = Signs(
        fingerprint=r"fp_ollama",
        keys=(("done_reason",),),
        owner="library",
        error=r"registry\.ollama\.ai|try pulling it",
    )
    command = "`ollama serve`"
    fixes = _FIXES
    context_note = "If the Modelfile or the request sets num_ctx, raise that too."
    template_fix = "Create the model again from a Modelfile whose TEMPLATE {need}."

    def context_action(self, tokens: int) -> Action:
        return Action(env={"OLLAMA_CONTEXT_LENGTH": str(tokens)})

    async def chat_template(self, routes: Routes) -> dict[str, Any] | None:
        names = [as_text(dig(entry, "name")) for entry in as_list(dig(await routes.fetch("/api/tags"), "models"))]
        if not names:
            return None
        if not routes.model and len(names) > 1:
            raise BadInput(f"this Ollama server has several models: {', '.join(names)}", "Pass --model NAME.")
        shown = await routes.fetch("/api/show", {"model": routes.model or names[0]})
        if not shown:
            raise BadInput(f"this Ollama server has no model {routes.model}; it has: {', '.join(names)}")
        return {"chat_template": dig(shown, "template")}

    async def modelfile(self, routes: Routes) -> str | None:
        return as_text(dig(await routes.fetch("/api/show", {"model": routes.model}), "modelfile")) or None

    async def context_length(self, routes: Routes) -> int | None:
        loaded = as_list(dig(await routes.fetch("/api/ps"), "models"))
        names = (routes.model, f"{routes.model}:latest")
        entry = next((entry for entry in loaded if dig(entry, "name") in names), None)
        return as_count(dig(entry, "context_length"))

    async def version(self, routes: Routes) -> str | None:
        return as_text(dig(await routes.fetch("/api/version"), "version")) or None

    async def slots(self, routes: Routes) -> int | None:
        """The default of OLLAMA_NUM_PARALLEL, which no route shows."""
        return 1

    async def render_prompt(self, routes: Routes, request: Request) -> str | None:
        body = PROTOCOLS["ollama"].build(request | {"max_tokens": 1}) | {"_debug_render_only": True}
        return as_text(dig(await routes.fetch("/api/chat", body), "_debug_info", "rendered_template")) or None

    async def complete(self, routes: Routes, prompt: str, limit: int) -> Completion:
        options = {"num_predict": limit, "temperature": 0}
        body = {"model": routes.model, "prompt": prompt, "stream": False, "raw": True, "options": options}
        return Completion(as_text(dig(await routes.fetch("/api/generate", body), "response")))

    def thinking_switch(self, on: bool) -> Request:
        return {"reasoning_effort": "low" if on else "none"}
