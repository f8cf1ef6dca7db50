"""Stated limits, set well above real use. Input past one is refused with OVER_LIMIT."""

BODY_BYTES = 64 * 1024 * 1024
# A stored failure holds a request and a reply, both escaped.
FILE_BYTES = 4 * BODY_BYTES
NESTING = 200
EVENTS = 500_000
BULK_REQUESTS = 10_000_000
CONCURRENCY = 2048
PATTERN_STEPS = 1_000_000
# Past this, findings of one code are counted and not listed.
FINDINGS_PER_CODE = 20
# What is remembered of earlier exchanges, to follow conversations. Past it, the oldest are forgotten.
CONVERSATION_MEMORY_BYTES = 64 * 1024 * 1024
# A chat template: its source, all the renders of one audit, and the process that runs them.
TEMPLATE_CHARS = 1_000_000
TEMPLATE_SECONDS = 5
TEMPLATE_MEMORY_BYTES = 1024 * 1024 * 1024
# A prompt may have this many characters, and PROMPT_GROWTH more for each one of its request.
PROMPT_CHARS = 1_000_000
PROMPT_GROWTH = 20
# An audit tries this many of a template's variables, and this many values of each.
TEMPLATE_SWITCHES = 24
# The search for mends ends after this long: in `template fix`, and where it only traces a fault to its line.
MEND_SECONDS = 30
TRACE_SECONDS = 3
GGUF_VALUES = 20_000_000
