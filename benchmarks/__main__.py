"""Print a Markdown table of the chosen rows. The exit status is 1 if a target is missed, 2 if a row could not run."""

import argparse
import os
import platform
import sys
import tempfile
from functools import partial
from pathlib import Path

from benchmarks import bulk, doctor, files, library, proxy, scaling, startup
from benchmarks.measure import Figure, NoInput, NotRun

ROWS = {
    "check": library.check,
    "diff": library.diff,
    "ping": startup.ping,
    "parse-check": startup.parse_check,
    "bulk": bulk.throughput,
    "bulk-cpu": bulk.stream_cpu,
    "parse-text": library.parse_text,
    "har": files.har,
    "template-fix": files.template_fix,
    "memory": bulk.memory,
    "scaling-library": scaling.library,
    "scaling-commands": scaling.commands,
    "proxy": proxy.paced,
    "conversation": proxy.conversation,
    "doctor": doctor.healthy,
}


def main() -> int:
    parser = argparse.ArgumentParser("python -m benchmarks", description=__doc__)
    parser.add_argument("rows", nargs="*", metavar="ROW", help=f"{', '.join(ROWS)}; all but the last")
    parser.add_argument("--cases", type=Path, help="a JSONL for parse-text: family, text, calls and perhaps tools")
    parser.add_argument("--templates", type=Path, help="a folder of .jinja chat templates, for template-fix")
    options = parser.parse_args()
    chosen = options.rows or set(ROWS) - {"doctor"}  # which needs the lab's model
    if unknown := set(chosen) - set(ROWS):
        parser.error(f"no such row: {', '.join(sorted(unknown))}")
    rows = ROWS | {
        "parse-text": partial(library.parse_text, cases_file=options.cases),
        "template-fix": partial(files.template_fix, templates=options.templates),
    }
    statuses = [0]
    print(f"Python {platform.python_version()}, {platform.system()} {platform.machine()}, {os.cpu_count()} cores\n")
    print("| Work | iqprobe | Peer | Ratio | Target | Holds |\n|---|---|---|---|---|---|", flush=True)
    for name in filter(chosen.__contains__, rows):
        with tempfile.TemporaryDirectory() as folder:
            try:
                for figure in rows[name](Path(folder)):
                    print(figure, flush=True)
                    statuses.append(int(figure.holds is False))
            except NoInput as reason:
                print(Figure(name, "skipped", str(reason), "see docs/benchmarks.md"))
                if options.rows:
                    statuses.append(2)
            except (ModuleNotFoundError, NotRun) as reason:
                print(Figure(name, "not run", str(reason), "see docs/benchmarks.md"))
                statuses.append(2)
    return max(statuses)


if __name__ == "__main__":
    sys.exit(main())
