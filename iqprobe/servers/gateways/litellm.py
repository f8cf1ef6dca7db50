"""The LiteLLM proxy."""

import re

from iqprobe.core.finding import Finding
from iqprobe.servers.gateways.gateway import Gateway
from iqprobe.servers.server import Signs

_OLLAMA_PREFIX = "ollama/"
_OLLAMA_FIX = (
    "In LiteLLM's config, change `model: ollama/{model}` to `model: ollama_chat/{model}`. With the ollama/ prefix, "
    "LiteLLM writes the tools and the history into one text, and does not use Ollama's own tool calling."
)
_REFUSED_PARAMETERS = re.compile(r"does not support parameters: \[([\w', ]+)\]")
# The request's parameter that is missing at the server, by the code that its absence gives.
_DROPPED_PARAMETERS = {"TOOLS_IGNORED": "tools", "NO_TOOL_CALL": "tools", "TOOL_CHOICE_IGNORED": "tool_choice"}
_DROPPED_FIX = (
    "Make sure that LiteLLM does not drop `{name}`. In its config, take it out of this model's "
    '`additional_drop_params`, and if `drop_params` is on, add `allowed_openai_params: ["{name}"]` to the model.'
)
_CONNECTION_FIX = "In LiteLLM's config, check this model's `model`, `api_base` and `api_key`."


class LiteLlm(Gateway):
    name = "litellm"
    title = "LiteLLM"
    signs = Signs(error=r"^litellm\.\w+Error: ")
    header_prefixes = ("x-litellm-",)
    dropping_note = "LiteLLM may be dropping these parameters: see `drop_params` and `additional_drop_params`."
    model_header = "x-litellm-model-name"

    def known_fault(self, finding: Finding, model: str) -> str:
        if refused := _REFUSED_PARAMETERS.search(finding.message):
            return _refused_parameters_fix(refused[1])
        if model.startswith(_OLLAMA_PREFIX) and _is_about_tools(finding):
            return _OLLAMA_FIX.format(model=model.removeprefix(_OLLAMA_PREFIX))
        return ""

    def usual_fix(self, finding: Finding) -> str:
        if name := _DROPPED_PARAMETERS.get(finding.code):
            return _DROPPED_FIX.format(name=name)
        return _CONNECTION_FIX if finding.untested else ""


def _is_about_tools(finding: Finding) -> bool:
    """A context that is too small is so with either prefix."""
    return not (finding.untested or finding.has_tag("context") or finding.layer == "client")


def _refused_parameters_fix(names: str) -> str:
    allow = f"add `allowed_openai_params: [{names}]` to this model's `litellm_params`"
    if "'tools'" in names:
        return f"In LiteLLM's config, {allow}. Don't set `drop_params`, since the model would then get no tools."
    return f"In LiteLLM's config, {allow}. If the server does not take them either, set `drop_params: true` there."
