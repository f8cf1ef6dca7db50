"""Choose the template to serve in place of one that doctor found at fault."""

from functools import partial
from typing import NamedTuple

from iqprobe.core.finding import Finding
from iqprobe.templates.mend.fix import MendedTemplate, as_one_text, mend_template
from iqprobe.templates.mend.search import AppliedMend
from iqprobe.templates.sandbox import Sandbox
from iqprobe.templates.source import ChatTemplate

# Doctor also finds these by comparing the template with the model, which no other mend can put right.
_SIGNS_OF_ANOTHER_MODEL = ("TURN_MARKERS_WRONG", "DIALECT_MISMATCH")
_FAULTS_OF_ROLES = ("TEMPLATE_REFUSES", "ROLE_DROPPED")


class Replacement(NamedTuple):
    text: str | None = None
    note: str = ""  # what the text is, or why there is none
    line: tuple[int, str] | None = None  # the served template's line that causes the fault, and its text


def find_replacement(
    cause: Finding, own: ChatTemplate | None, published: ChatTemplate | None, has_unusual_requests: bool
) -> Replacement:
    """The model's `own` template if that works, and otherwise the `published` one, mended.

    `has_unusual_requests` says that the fault showed on an agent's requests or the user's, and not on doctor's own.
    """
    with Sandbox() as sandbox:
        mend = partial(mend_template, sandbox=sandbox, for_agents=has_unusual_requests)
        served = _mend_served(cause, mend(published), has_unusual_requests) if published else None
        if own is None or (published and as_one_text(own).strip() == as_one_text(published).strip()):
            return served or Replacement()
        mended = mend(own)
    line = served.line if served else None
    if error := _first_error(mended):
        if served and served.text:
            return served
        return Replacement(None, f"The template in --template can't be mended: {error.message}.", line)
    has_errors = any(fault.case is None for fault in mended.mended.removed)
    # A server that publishes no template may be running this very one.
    may_have_the_fault = published is None and _mend_of(cause, mended, has_unusual_requests)
    if mended.mended.applied and (has_errors or has_unusual_requests or may_have_the_fault):
        return Replacement(mended.text, "That file is the template in --template, mended.", line)
    return Replacement(as_one_text(own), "That file is the template in --template, which is sound.", line)


def _mend_served(cause: Finding, mended: MendedTemplate, has_unusual_requests: bool) -> Replacement:
    mend = _mend_of(cause, mended, has_unusual_requests)
    line = (mend.line, mended.mended.original_text_at(mend.line)) if mend and mend.line else None
    if error := _first_error(mended):
        return Replacement(None, f"The server's template can't be mended: {error.message}.", line)
    if mend is None:
        return Replacement(None, "iqprobe found no change to the server's template that removes this fault.")
    return Replacement(mended.text, "That file is the server's template, mended.", line)


def _first_error(mended: MendedTemplate) -> Finding | None:
    return next((finding for finding in mended.findings if finding.is_error), None)


def _mend_of(cause: Finding, mended: MendedTemplate, has_unusual_requests: bool) -> AppliedMend | None:
    """The mend that removes doctor's cause. Without one, the mended template would fail in the same way."""
    applied = mended.mended.applied
    for mend in applied:
        error = mend.fault.error if mend.fault else None
        if (error and error.reason in cause.message) or (mend.code == cause.code and _is_error(mend)):
            return mend
    if cause.code in _SIGNS_OF_ANOTHER_MODEL:
        return None
    for mend in applied:
        is_about_roles = has_unusual_requests and mend.code in _FAULTS_OF_ROLES
        is_another_engines = mend.fault is None and cause.code == "TEMPLATE_ERROR"
        if mend.code == cause.code or _is_error(mend) or is_about_roles or is_another_engines:
            return mend._replace(line=None)  # it is likely the one, but its line is no proof
    return None


def _is_error(mend: AppliedMend) -> bool:
    return mend.fault is not None and mend.fault.case is None
