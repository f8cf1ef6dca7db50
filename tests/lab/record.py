"""Record again from the real servers: python -m tests.lab.record [demo] [checklist] [doctor] [PROFILE | ollama ...]"""

import re
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from iqprobe.cli.demo import DEMO_AGENT, DEMO_MODEL, DOCTOR_SEED, RECORDINGS, doctor_tape
from iqprobe.cli.doctor import Scope, diagnose, diagnose_agents
from iqprobe.cli.live import LiveOptions
from iqprobe.report.terminal.screen import Screen
from iqprobe.store.recording import RAW, load_recording
from iqprobe.store.tape import write_tape
from tests.doctor.gateway import USAGES, gateway
from tests.doctor.tapes import BLACK_BOX, OLLAMA, SCRIPTED, tape
from tests.lab import ollama
from tests.lab.installation import LAB
from tests.lab.llama_cpp import PROFILES
from tests.lab.servers import ALL_PROFILES, serve

PROJECT = Path(__file__).parents[2]
DEMO = {
    "healthy": {"ping": "ping", "call": "tool-probe", "call-streamed": "tool-probe --stream"},
    "skip-parsing": {"call": "tool-probe"},
}
FAILURES = {
    "skip-parsing": "tool-probe payloads/weather.json",
    "healthy": "tool-probe payloads/weather.json --set max_tokens=18",
}


def iqprobe(words, url, *options):
    command = [sys.executable, "-m", "iqprobe", *words.split(), "--base-url", url, "--model", "granite", *options]
    subprocess.run(command, cwd=PROJECT, check=False)


def record_checklist():
    for old in (PROJECT / "failures").glob("*.json"):
        old.unlink()
    for profile, runs in DEMO.items():
        with serve(profile) as url, tempfile.TemporaryDirectory() as scratch:
            for name, words in runs.items():
                iqprobe(words, url, "--name", name, "--runs", scratch, "--failures", f"{scratch}/failures")
                shutil.rmtree(RECORDINGS / profile / name, ignore_errors=True)
                shutil.copytree(Path(scratch) / name, RECORDINGS / profile / name)
            iqprobe(FAILURES[profile], url, "--runs", scratch)


def record_tape(name, url, model="granite"):
    record(tape(name), url, model, lambda options: diagnose(options, Scope(), DOCTOR_SEED, Screen(stderr=True)))


def record_demo():
    """The second server is the first, with the fix that doctor gave."""

    def diagnose_agent(options):
        return diagnose_agents(options, Scope(agents=[DEMO_AGENT]), DOCTOR_SEED)[0]

    broken = ALL_PROFILES["vllm/no-auto-choice"]._replace(flags=f"--served-model-name {DEMO_MODEL}")
    with serve(broken) as url:
        cause = record(doctor_tape("before-fix"), url, DEMO_MODEL, diagnose_agent).cause
    with serve(broken.after(cause.to_dict()["action"])) as url:
        record(doctor_tape("after-fix"), url, DEMO_MODEL, diagnose_agent)


def record(path, url, model, run_doctor):
    with tempfile.TemporaryDirectory() as scratch:
        options = LiveOptions(base_url=url, model=model, runs=Path(scratch), failures=Path(scratch, "failures"))
        diagnosis = run_doctor(options)
        print(path.name, diagnosis.cause)
        bodies = sorted(Path(scratch).rglob(RAW), key=lambda path: path.stat().st_mtime_ns)
        exchanges = [load_recording(body.parent) for body in bodies]
    for exchange in exchanges:
        exchange.headers = {key: exchange.headers[key] for key in ("content-type", "server") if key in exchange.headers}
        exchange.body = exchange.body.replace(str(LAB).encode(), b"lab")
        exchange.body = re.sub(re.escape(tempfile.gettempdir().encode()) + rb"/\w+", b"model", exchange.body)
    write_tape(path, exchanges)
    return diagnosis


def record_doctor(name):
    if name == "ollama":
        with ollama.serve() as root:
            for model in OLLAMA:
                record_tape(f"ollama-{model}", f"{root}/v1", model)
        return
    if name in SCRIPTED:
        with serve(SCRIPTED[name]) as url:
            record_tape(name, url, "lab")
        return
    with serve(name) as url:
        record_tape(name, url)
        for usage in ("true", "missing", "json") if name in BLACK_BOX else ():
            with gateway(url, USAGES[usage]) as hidden:
                record_tape(f"{name}-usage-{usage}", hidden)


def main(wanted):
    if "demo" in wanted:
        record_demo()
    if "checklist" in wanted:
        record_checklist()
    for name in (*PROFILES, *SCRIPTED, "ollama"):
        if name in wanted or "doctor" in wanted:
            record_doctor(name)


if __name__ == "__main__":
    main(sys.argv[1:] or ["demo", "checklist", "doctor"])
