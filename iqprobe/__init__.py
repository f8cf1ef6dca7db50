"""Find out why an LLM endpoint's tool calls break, and what to change."""

from iqprobe.api import check
from iqprobe.core.finding import Finding
from iqprobe.core.result import Call, Result

__version__ = "0.1.0"
__all__ = ["Call", "Finding", "Result", "check"]
