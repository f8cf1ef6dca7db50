"""Print a Markdown table of the chosen rows. The exit status is 1 if a target is missed, 2 if a row could not run."""

import argparse
import os
import platform
import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path

from benchmarks import bulk, library, scaling, startup
from benchmarks.measure import Figure

ROWS = {
    "check": library.check,
    "diff": library.diff,
    "ping": startup.ping,
    "parse-check": startup.parse_check,
    "bulk": bulk.throughput,
    "bulk-cpu": bulk.stream_cpu,
    "parse-text": library.parse_text,
    "memory": bulk.memory,
    "scaling-library": scaling.library,
    "scaling-commands": scaling.commands,
}
# These print reports of their own. `doctor` needs the lab's model, so it runs only when it is named.
PROGRAMS = ("proxy", "doctor")


def main() -> int:
    parser = argparse.ArgumentParser("python -m benchmarks", description=__doc__)
    parser.add_argument("rows", nargs="*", metavar="ROW", help=f"{', '.join([*ROWS, *PROGRAMS])}; all but the last")
    parser.add_argument("--cases", type=Path, help="a JSONL for parse-text: family, text, calls and perhaps tools")
    options = parser.parse_args()
    chosen = options.rows or [*ROWS, "proxy"]
    if unknown := set(chosen) - {*ROWS, *PROGRAMS}:
        parser.error(f"no such row: {', '.join(sorted(unknown))}")
    rows, statuses = ROWS | {"parse-text": partial(library.parse_text, cases_file=options.cases)}, [0]
    print(f"Python {platform.python_version()}, {platform.system()} {platform.machine()}, {os.cpu_count()} cores\n")
    print("| Work | iqprobe | Peer | Ratio | Target | Holds |\n|---|---|---|---|---|---|", flush=True)
    for name in filter(rows.__contains__, chosen):
        with tempfile.TemporaryDirectory() as folder:
            try:
                for figure in rows[name](Path(folder)):
                    print(figure, flush=True)
                    statuses.append(int(figure.holds is False))
            except ModuleNotFoundError as missing:
                print(Figure(name, "not run", f"{missing.name} is not installed", "see docs/benchmarks.md"))
                statuses.append(2)
    for name in filter(PROGRAMS.__contains__, chosen):
        print(flush=True)
        program = f"import sys, benchmarks.{name} as row; sys.exit(row.main())"
        statuses.append(subprocess.run([sys.executable, "-c", program], check=False).returncode)
    return max(statuses)


if __name__ == "__main__":
    sys.exit(main())
