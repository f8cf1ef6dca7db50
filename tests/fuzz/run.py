"""Coverage-guided fuzzing, with atheris installed: python -m tests.fuzz.run TARGET -max_total_time=300"""

import sys
import tempfile
from pathlib import Path

import atheris

with atheris.instrument_imports(include=["iqprobe"]):
    from tests.fuzz import targets

if __name__ == "__main__":
    program, name, *options = sys.argv
    target, folder = getattr(targets, name), tempfile.mkdtemp(prefix="iqprobe-fuzz-")
    for number, seed in enumerate(targets.SEEDS[target]):
        Path(folder, str(number)).write_bytes(seed)
    atheris.Setup([program, folder, f"-artifact_prefix={folder}-", "-timeout=10", *options], target)
    atheris.Fuzz()
