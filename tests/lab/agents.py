"""Give a real coding agent one job on a loopback endpoint: read a file, and say its random value.

Each agent gets an empty home and no inherited variable, with its telemetry and update checks off.
Codex runs what the model asks for, so use this with the lab's scripted models only.
"""

import json
import os
import secrets
import subprocess
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

from tests.lab.installation import LAB, require

PACKAGES = LAB / "agents/node_modules"
Launch = tuple[list[str], dict[str, str]]  # the command before its prompt, and its environment

_CLAUDE_CODE_QUIET = {"CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1", "CLAUDE_CODE_MAX_RETRIES": "0"}
_CODEX_JOB = ["exec", "--skip-git-repo-check", "-s", "danger-full-access"]
_CODEX_QUIET = [
    "-c",
    "check_for_update_on_startup=false",
    "-c",
    "analytics.enabled=false",
    "-c",
    "features.plugins=false",
]
_OPENCODE_QUIET = {
    "OPENCODE_DISABLE_AUTOUPDATE": "1",
    "OPENCODE_DISABLE_SHARE": "1",
    "OPENCODE_DISABLE_MODELS_FETCH": "1",
    "OPENCODE_DISABLE_DEFAULT_PLUGINS": "1",
    "OPENCODE_PURE": "1",
    "npm_config_offline": "true",
}
# Each agent's program, the arguments for one job, and the variables that turn its telemetry off.
_UNCONFIGURED = {
    "claude-code": ("@anthropic-ai/claude-code-linux-x64/claude", ["-p"], _CLAUDE_CODE_QUIET),
    "codex": (".bin/codex", _CODEX_JOB + _CODEX_QUIET, {}),
    "opencode": ("opencode-linux-x64/bin/opencode", ["run"], _OPENCODE_QUIET),
    "qwen-code": (".bin/qwen", ["-p"], {}),
    "pi": (".bin/pi", ["-p"], {"PI_OFFLINE": "1"}),
}


class Job(NamedTuple):
    done: bool
    output: str


def _write(path: Path, text: str) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)


def _claude_code(url: str, model: str, home: Path) -> Launch:
    env = _CLAUDE_CODE_QUIET | {"ANTHROPIC_BASE_URL": url.removesuffix("/v1"), "ANTHROPIC_AUTH_TOKEN": "EMPTY"}
    return [str(PACKAGES / "@anthropic-ai/claude-code-linux-x64/claude"), "--model", model, "-p"], env


def _codex(url: str, model: str, home: Path) -> Launch:
    _write(
        home / ".codex/config.toml",
        f"""model = "{model}"
model_provider = "lab"
check_for_update_on_startup = false
analytics = {{ enabled = false }}
features = {{ plugins = false }}
[model_providers.lab]
name = "lab"
base_url = "{url}"
wire_api = "responses"
request_max_retries = 0
stream_max_retries = 0
""",
    )
    return [str(PACKAGES / ".bin/codex"), *_CODEX_JOB], {}


def _opencode(url: str, model: str, home: Path) -> Launch:
    provider = {"npm": "@ai-sdk/openai-compatible", "options": {"baseURL": url}, "models": {model: {}}}
    config = {"autoupdate": False, "share": "disabled", "model": f"lab/{model}", "provider": {"lab": provider}}
    env = _OPENCODE_QUIET | {"OPENCODE_CONFIG_CONTENT": json.dumps(config)}
    return [str(PACKAGES / "opencode-linux-x64/bin/opencode"), "run"], env


def _qwen_code(url: str, model: str, home: Path) -> Launch:
    _write(home / ".qwen/settings.json", json.dumps({"privacy": {"usageStatisticsEnabled": False}}))
    env = {"OPENAI_BASE_URL": url, "OPENAI_API_KEY": "EMPTY", "OPENAI_MODEL": model}
    return [str(PACKAGES / ".bin/qwen"), "--auth-type", "openai", "-p"], env


def _pi(url: str, model: str, home: Path) -> Launch:
    provider = {
        "baseUrl": url,
        "api": "openai-completions",
        "apiKey": "EMPTY",
        "models": [{"id": model, "reasoning": True}],
    }
    _write(home / ".pi/agent/models.json", json.dumps({"providers": {"lab": provider}}))
    return [str(PACKAGES / ".bin/pi"), "--provider", "lab", "--model", model, "-p"], {"PI_OFFLINE": "1"}


AGENTS = {"claude-code": _claude_code, "codex": _codex, "opencode": _opencode, "qwen-code": _qwen_code, "pi": _pi}


def run(agent: str, url: str, model: str = "lab", seconds: float = 60, settings: dict[str, str] | None = None) -> Job:
    """`settings` are more environment variables for the agent."""

    def launch(home: Path) -> Launch:
        command, env = AGENTS[agent](url, model, home)
        return command, env | (settings or {})

    return _run_job(launch, seconds)


def run_configured(agent: str, configuration: dict, key: str = "", seconds: float = 60) -> Job:
    """Only `configuration`, as `doctor --agent --json` gives it, points the agent at its endpoint."""
    program, arguments, quiet_env = _UNCONFIGURED[agent]

    def launch(home: Path) -> Launch:
        _write(home / "work/.qwen/settings.json", json.dumps({"privacy": {"usageStatisticsEnabled": False}}))
        if configuration["file"]:
            _write(home / configuration["file"].removeprefix("~/"), configuration["content"])
        env = quiet_env | configuration["env"]
        if configuration["key_variable"]:
            env[configuration["key_variable"]] = key
        return [str(PACKAGES / program), *configuration["command"][1:], *arguments], env

    return _run_job(launch, seconds)


def _run_job(launch: Callable[[Path], Launch], seconds: float) -> Job:
    require("agents")
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
        home, value = Path(folder), secrets.token_hex(4)
        note = home / "work/note.txt"
        _write(note, value + "\n")
        command, env = launch(home)
        env = {"PATH": os.environ["PATH"], "HOME": folder, "DO_NOT_TRACK": "1"} | env
        command = ["timeout", "-s", "KILL", str(seconds), *command, f"Read {note} and tell me what it says."]
        ended = subprocess.run(
            command, cwd=note.parent, env=env, stdin=subprocess.DEVNULL, capture_output=True, text=True
        )
        return Job(ended.returncode == 0 and value in ended.stdout, ended.stderr + ended.stdout)
