"""Read a model's output in the dialect that its template writes."""

from functools import lru_cache
from typing import Any

from iqprobe.checks.case import Rules
from iqprobe.checks.finish import finish
from iqprobe.checks.judge import judge_text
from iqprobe.core.errors import CannotTest
from iqprobe.core.result import Result
from iqprobe.templates.learn import dialect_of
from iqprobe.templates.source import ChatTemplate


def judge_with_template(text: str, tools: Any, template: str) -> Result:
    rules = _rules_of(template)
    if isinstance(rules, CannotTest):
        result = judge_text(text, tools)
        result.findings = finish([rules.finding(), *result.findings], Rules())
        return result
    result = judge_text(text, tools, rules)
    if not rules.dialects:
        result.skipped.append("template")
    return result


@lru_cache(maxsize=64)
def _rules_of(template: str) -> Rules | CannotTest:
    """A refusal is returned and not raised, so that it is cached too."""
    try:
        learned = dialect_of(ChatTemplate.of_text(template))
    except CannotTest as error:
        return error
    return Rules(dialects=(learned.row,) if learned else ())
