"""The commands of the workflow in docs/ci.md, run in a repository that has nothing but its endpoints."""

import os
import re
import subprocess
import sys
from pathlib import Path

import yaml

from tests.docs.pages import read
from tests.doctor.standin import StandIn


def run_workflow(fake, **faults):
    servers = {"east": StandIn(), "west": StandIn(**faults)}
    tables = (
        f'[endpoints.{name}]\nbase_url = "{fake(each, get=each).url}"\nmodel = "m"\n' for name, each in servers.items()
    )
    Path("iqprobe.toml").write_text("".join(tables))
    (workflow,) = re.findall(r"```yaml\n(.*?)```", read("docs/ci.md"), re.S)
    program = f'iqprobe() {{ "{sys.executable}" -m iqprobe "$@"; }}\n'
    environment = os.environ | {"GITHUB_STEP_SUMMARY": "summary.md"}
    return [
        subprocess.run(["bash", "-ec", program + step["run"]], env=environment, capture_output=True).returncode
        for step in yaml.safe_load(workflow)["jobs"]["endpoints"]["steps"]
        if "iqprobe " in step.get("run", "")
        and ("hashFiles" not in step.get("if", "") or Path("baseline.json").exists())
    ]


def test_the_first_night_passes_and_a_later_fault_fails(home, fake):
    assert run_workflow(fake) == [0, 0]
    Path("reports/baseline.json").rename("baseline.json")
    assert run_workflow(fake, drops="tool") == [0, 1, 1]
    assert "TOOL_RESULT_DROPPED" in Path("summary.md").read_text()
    assert {path.name for path in Path("reports").glob("*.xml")} == {"failures.xml", "doctor.xml", "diff.xml"}
