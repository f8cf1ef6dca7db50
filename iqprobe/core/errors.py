"""Trouble that stops a test, as opposed to a fault that a test finds."""

from iqprobe.core.finding import Finding


class CannotTest(Exception):
    """Ends a command with exit status 2 and this message."""

    code = "BAD_INPUT"
    source: str | None = None  # the input that it is about

    def __init__(self, message: str, fix: str = "") -> None:
        super().__init__(message)
        self.fix = fix

    def finding(self) -> Finding:
        return Finding(self.code, str(self), fix=self.fix)


class BadInput(CannotTest):
    """A file or an option that the user gave is missing or unreadable."""


class OverLimit(CannotTest):
    """An input or a reply is past a stated limit."""

    code = "OVER_LIMIT"


class CannotStore(CannotTest):
    """A run or a failure could not be written."""

    code = "STORE_FAILED"


class Interrupted(CannotTest):
    """The user stopped the work before there was anything to keep."""

    code = "INTERRUPTED"


def cannot_test(code: str, message: str, fix: str = "") -> CannotTest:
    """For a code that is only known from a reply, such as AUTH_FAILED."""
    error = CannotTest(message, fix)
    error.code = code
    return error
