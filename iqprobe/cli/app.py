"""The entry point."""

import atexit
import gc
import io
import sys


def _tune_garbage_collector() -> None:
    """Settings for the whole process, so they are the command's to make and not the library's."""
    gc.set_threshold(100_000)  # importing makes many objects and no garbage
    atexit.register(gc.freeze)  # spares the last search, of everything that was imported


def main() -> None:
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="backslashreplace")
    _tune_garbage_collector()
    from iqprobe.cli.root import app  # after the tuning, which makes importing faster

    app(prog_name="iqprobe")
