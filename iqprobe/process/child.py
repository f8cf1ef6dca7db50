"""The parent's side of a child process.

This is not `multiprocessing`, which either forks a process that has threads or imports the calling program's
`__main__` again, and can't run another Python.
"""

import math
import pickle
import subprocess
import sys
import threading
import time
from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import Any, NoReturn

from iqprobe.process import child_main

START_SECONDS = 60
_WATCH_SECONDS = 0.1  # how late a time limit may be noticed


class ChildError(Exception):
    """The child gave no answer, and is closed."""


class ChildNotStarted(ChildError):
    """The message says why."""


class ChildDied(ChildError):
    pass


class ChildTimedOut(ChildError):
    pass


class _PlainUnpickler(pickle.Unpickler):
    """Reads only built-in values, such as dicts and strings, so that an answer can't run code here."""

    def find_class(self, module: str, name: str) -> NoReturn:
        raise pickle.UnpicklingError(f"{module}.{name} is not a built-in value")


class ChildProcess:
    """Runs a script that defines `make_handler(*arguments)`, which returns a function from a message to its answer.

    The child starts at once, and gets ready while the caller goes on. It gets one message at a time, in order, so its
    handler may keep state.

    `python` is the interpreter with its flags. `import_paths` are searched before its own. `environment` is all the
    child's variables; with None it inherits them. Only a `trusted` child may answer with instances of classes.
    """

    def __init__(
        self,
        script: str,
        arguments: Sequence[object] = (),
        *,
        python: Sequence[str] = (sys.executable,),
        import_paths: Sequence[str] = (),
        environment: Mapping[str, str] | None = None,
        trusted: bool = False,
    ) -> None:
        self._unpickler = pickle.Unpickler if trusted else _PlainUnpickler
        self._is_ready = self._timed_out = False
        try:
            self._process = subprocess.Popen(
                [*python, child_main.__file__, script, *import_paths],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=subprocess.DEVNULL,
                env=environment,
                start_new_session=True,  # Ctrl-C is for the parent, which may still need answers
            )
        except OSError as error:
            raise ChildNotStarted(str(error)) from None
        self._arguments = arguments
        self._deadline, self._closed = math.inf, threading.Event()
        threading.Thread(target=self._kill_when_late, daemon=True).start()

    def wait_until_ready(self) -> None:
        """Raises ChildNotStarted."""
        if self._is_ready:
            return
        try:
            failure = self._exchange(self._arguments, START_SECONDS)
        except ChildError as error:
            failure = str(error)
        if failure:
            self.close()
            raise ChildNotStarted(failure)
        self._is_ready = True

    def ask(self, message: object, seconds: float) -> Any:
        """The handler's answer. Raises ChildError. The time that the child takes to start is not counted."""
        self.wait_until_ready()
        return self._exchange((seconds, message), seconds)

    def close(self) -> None:
        self._closed.set()
        with suppress(OSError), self._process:
            self._process.kill()

    def _exchange(self, message: object, seconds: float) -> Any:
        messages, answers = self._process.stdin, self._process.stdout
        assert messages and answers
        pickled = pickle.dumps(message, child_main.PICKLE_PROTOCOL)
        self._deadline = time.monotonic() + seconds
        try:
            with suppress(OSError, ValueError):  # a child that has exited may have left its reason
                messages.write(pickled)
                messages.flush()
            return self._unpickler(answers).load()
        except (OSError, ValueError, EOFError, pickle.UnpicklingError):
            self.close()
            if self._timed_out:
                raise ChildTimedOut(f"the process gave no answer in {seconds:g} s") from None
            raise ChildDied("the process ended without an answer") from None
        except BaseException:  # such as Ctrl-C; the late answer would be taken for the next message's
            self.close()
            raise
        finally:
            self._deadline = math.inf

    def _kill_when_late(self) -> None:
        """Windows can't wait on a pipe with a timeout, so this thread ends the wait by killing the child."""
        while not self._closed.wait(_WATCH_SECONDS):
            if time.monotonic() > self._deadline:
                self._timed_out = True
                self._process.kill()
