"""The `runs/` store."""

import os
import re
import time
from collections import defaultdict
from collections.abc import Iterator
from itertools import count
from pathlib import Path
from typing import Any

from iqprobe.core.errors import BadInput, CannotTest
from iqprobe.core.paths import as_dict, as_text
from iqprobe.store.files import FORMAT, check_format, read_json, split_number, storing, write_json
from iqprobe.store.recording import FILES, is_recording, timestamp

RUN_FILE = "run.json"
LAST = "last"
PREVIOUS = ".previous"
_SIDE = "side"
# What Windows forbids in a file's name, so that a store can be copied there.
_ILLEGAL_NAME = re.compile(r'[<>:"/\\|?*\x00-\x1f]|^[.-]|[. ]$|^(con|prn|aux|nul|com\d|lpt\d)(\.|$)', re.IGNORECASE)


def time_prefix() -> str:
    return time.strftime("%Y%m%d-%H%M%S")


class Run:
    """A folder that holds one exchange, or several in numbered subfolders."""

    def __init__(self, folder: Path, about: dict[str, Any]) -> None:
        self.folder, self.about = folder, about
        self._numbers: defaultdict[str | None, Iterator[int]] = defaultdict(lambda: count(1))

    def __str__(self) -> str:
        return self.folder.as_posix()

    def next_folder(self, subfolder: str | None = None) -> Path:
        folder = self.numbered(next(self._numbers[subfolder]))
        return self.folder / subfolder / folder.name if subfolder else folder

    def numbered(self, number: int) -> Path:
        return self.folder / f"{number:03}"

    def note(self, **facts: Any) -> None:
        self.about |= facts
        write_json(self.folder / RUN_FILE, self.about)

    def finish(self, outcome: str, **facts: Any) -> None:
        self.note(finished=True, outcome=outcome, **facts)


class RunStore:
    def __init__(self, folder: Path, *, reuse_names: bool = False) -> None:
        self.folder, self._reuse_names = folder, reuse_names

    def create(self, command: str, name: str | None = None, **facts: Any) -> Run:
        if name is not None and (not name or name == LAST or _ILLEGAL_NAME.search(name)):
            raise BadInput(f"{name!r} can't name a run", "Use letters, digits, '-' and '_'.")
        with storing(self.folder):
            if not self.folder.is_dir() or self.folder.name == "runs":
                self.folder.mkdir(parents=True, exist_ok=True)
                if not (ignore := self.folder / ".gitignore").exists():
                    ignore.write_text("# Recordings hold private prompts.\n*\n")
            if name and self._reuse_names:
                self._free_name(name)
            folder = self._claim(name or f"{time_prefix()}-{command}", exact=name is not None)
        run = Run(folder, {"format": FORMAT, "command": command, "time": timestamp()})
        run.note(finished=False, **facts)
        return run

    def _free_name(self, name: str) -> None:
        """Nothing is deleted: the run before the previous one is kept under the time at which it was displaced."""
        current, previous = self.folder / name, self.folder / f"{name}{PREVIOUS}"
        if not (current / RUN_FILE).exists():
            return
        if previous.exists():
            older = self._claim(f"{name}.{time_prefix()}", exact=False)
            older.rmdir()
            previous.rename(older)
        current.rename(previous)

    def _claim(self, name: str, exact: bool) -> Path:
        """Making the folder is the lock: of several processes, one succeeds."""
        attempt, folder = 1, self.folder / name
        while True:
            try:
                folder.mkdir()
            except FileExistsError:
                if exact:
                    raise BadInput(
                        f"the run {folder} exists already", "Choose another --name, or add --reuse-name."
                    ) from None
                attempt += 1
                folder = self.folder / f"{name}-{attempt}"
            else:
                return folder

    def newest_first(self) -> list[str]:
        if not self.folder.is_dir():
            return []
        with os.scandir(self.folder) as entries:
            dated = [(entry.stat().st_mtime_ns, entry.name) for entry in entries if entry.is_dir()]
        return [name for _, name in sorted(dated, reverse=True)]

    def summary(self, name: str) -> dict[str, Any]:
        folder = self.folder / name
        try:
            about = read_about(folder)
        except CannotTest:
            about = {"outcome": "unreadable"}
        outcome = "unfinished" if about.get("finished") is False else about.get("outcome")
        facts = {key: as_text(about.get(key)) or None for key in ("command", "time")}
        return {"name": name, "run": folder.as_posix(), **facts, "outcome": outcome}

    def resolve(self, name: str) -> Path:
        """A path as it is, else a run's name, else `last`."""
        path = Path(name)
        if name == "-" or (name and os.path.exists(split_number(path)[0])):
            return path
        if name and os.path.exists(self.folder / name):
            return self.folder / name
        if name != LAST:
            raise BadInput(f"{name}: no such file, folder or run", "`iqprobe show` lists the runs.")
        if not (names := self.newest_first()):
            raise BadInput(f"there are no runs in {self.folder} yet")
        return self.folder / names[0]


def read_about(folder: Path) -> dict[str, Any]:
    return check_format(read_json(folder / RUN_FILE), folder / RUN_FILE) if (folder / RUN_FILE).exists() else {}


def is_bulk(path: Path, *commands: str) -> bool:
    about = read_about(path) if path.is_dir() else {}
    return "bulk" in about and (not commands or about.get("command") in commands)


def endpoint_runs(path: Path) -> dict[str, Path]:
    """For a run over several endpoints, the run of each that got as far as making one. Otherwise it is empty."""
    folders = as_dict(read_about(path).get("endpoints")) if path.is_dir() else {}
    runs = {name: path / Path(as_text(folder)).name for name, folder in folders.items()}
    return {
        name: run for name, run in runs.items() if run.resolve().parent == path.resolve() and (run / RUN_FILE).is_file()
    }


def exchange_folders(run: Path) -> list[Path]:
    if is_recording(run):
        return [run]
    if parts := endpoint_runs(run):
        return [folder for part in parts.values() for folder in exchange_folders(part)]
    return sorted((entry for entry in run.iterdir() if entry.name.isdecimal()), key=lambda entry: int(entry.name))


def side_folder(folder: Path) -> Path:
    """A new folder for a request made on the way to the one in `folder`: a model list, or a try that was repeated."""
    with storing(folder):
        (folder / _SIDE).mkdir(parents=True, exist_ok=True)
        side = folder / _SIDE / f"{len(os.listdir(folder / _SIDE)) + 1:03}"
        side.mkdir()
    return side


def set_aside(folder: Path) -> None:
    _move_recording(folder, side_folder(folder))


def promote(side: Path) -> None:
    """Make a side request the one that its folder stands for."""
    folder = side.parent.parent
    spare = side_folder(folder)
    _move_recording(folder, spare)
    _move_recording(side, folder)
    _move_recording(spare, side)
    with storing(folder):
        spare.rmdir()
        if not os.listdir(side):
            side.rmdir()


def _move_recording(source: Path, target: Path) -> None:
    with storing(target):
        for name in FILES:
            if (source / name).exists():
                (source / name).rename(target / name)
