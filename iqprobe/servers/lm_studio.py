"""LM Studio."""

from iqprobe.servers.server import Server, Signs

_FIXES = {
    "NO_MESSAGE_PATH": "End the base URL with /v1.",
    "NULL_CONTENT_REJECTED": 'Send "content": "" beside tool calls, or upgrade LM Studio.',
    "TEMPLATE_ERROR": "If the request is sound, give the model a corrected Jinja template in LM Studio.",
    "EMPTY_MESSAGE": 'Send "tool_choice": "auto", and check that the template is the model\'s own.',
}


class LmStudio(Server):
    name = "lm-studio"
    title = "LM Studio"
    signs = Signs(keys=(("stats", "tokens_per_second"),), owner="organization_owner")
    fixes = _FIXES
    template_fix = "In the model's settings in LM Studio, set a Prompt Template that {need}."
