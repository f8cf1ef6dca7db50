"""The real llama.cpp with Granite. The model is served as `granite`."""

import contextlib
import shlex
import tempfile
from pathlib import Path

from tests.lab.installation import GRANITE_FOLDER, LAB, WEIGHTS, require
from tests.lab.process import listening
from tests.lab.profiles import Profile

PROGRAM = LAB / "llama/bin/llama-server"
TOOL_BRANCH = "{%- elif message.role == 'tool' %}"
PROFILES = {
    "healthy": Profile(None, None),
    "api-key": Profile("AUTH_FAILED", "client", "--api-key lab-key"),
    "api-prefix": Profile("WRONG_PATH", "client", "--api-prefix /llm"),
    "no-jinja": Profile("TOOLS_NOT_ENABLED", "server", "--no-jinja"),
    "skip-parsing": Profile("CALL_IN_CONTENT", "server", "--skip-chat-parsing"),
    "special": Profile("SPECIAL_TOKEN_LEAK", "server", "--special"),
    "small-context": Profile("CONTEXT_TOO_SMALL", "server", "-c 256"),
    "template-name": Profile("PROMPT_IGNORED", "template", "--chat-template llama3"),
    "chatml": Profile("TOOLS_IGNORED", "template", "--chat-template chatml"),
    "drop-tools": Profile(
        "TOOLS_IGNORED",
        "template",
        edits=(("{%- if available_tools is defined", "{%- set tools = [] %}{%- if available_tools is defined"),),
    ),
    "drop-results": Profile(
        "TOOL_RESULT_DROPPED", "template", edits=((TOOL_BRANCH, "{%- elif message.role == 'ipython' %}"),)
    ),
    "drop-calls": Profile(
        "TOOL_CALL_DROPPED", "template", edits=(("{%- if message.tool_calls %}", "{%- if false %}"),)
    ),
    "wrong-markers": Profile(
        "DIALECT_MISMATCH",
        "template",
        edits=(
            ('{{- \'<tool_call>\\n{"name": "\' }}', '{{- \'<function_call>\\n{"name": "\' }}'),
            ("{{- '}\\n</tool_call>' }}", "{{- '}\\n</function_call>' }}"),
        ),
    ),
    "double-encode": Profile(
        "TEMPLATE_DOUBLE_ENCODES",
        "template",
        edits=(("{{- tool_call.arguments | tojson }}", "{{- tool_call.arguments | tojson | tojson }}"),),
    ),
    "raise-on-tool": Profile(
        "TEMPLATE_ERROR",
        "template",
        edits=((TOOL_BRANCH, TOOL_BRANCH + "{{- raise_exception('Roles must alternate.') }}"),),
    ),
    "no-generation-prompt": Profile(
        "GENERATION_PROMPT_MISSING", "template", edits=(("{%- if add_generation_prompt %}", "{%- if false %}"),)
    ),
}


@contextlib.contextmanager
def serve(profile):
    require("llama.cpp")
    flags = shlex.split(f"--alias granite --offline -c 4096 -np 1 -t 1 {profile.flags}")
    health = "/llm/health" if "--api-prefix" in flags else "/health"
    with tempfile.TemporaryDirectory() as folder:
        if profile.edits:
            template = Path(folder) / "template.jinja"
            original = (GRANITE_FOLDER / "chat_template.jinja").read_text(encoding="utf-8")
            template.write_text(profile.edited(original), encoding="utf-8")
            flags += ["--chat-template-file", template]
        with listening([PROGRAM, "-m", WEIGHTS, *flags], dict(profile.env), health) as root:
            yield root + "/v1"
