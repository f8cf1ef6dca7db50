"""Find out why an LLM endpoint's tool calls break, and what to change."""

from iqprobe.api import check, diff, parse_text, retry_message
from iqprobe.core.finding import Finding
from iqprobe.core.result import Call, Result
from iqprobe.differ.changes import Change, Diff

__version__ = "0.1.0"
__all__ = ["Call", "Change", "Diff", "Finding", "Result", "check", "diff", "parse_text", "retry_message"]
