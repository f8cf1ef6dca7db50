"""Stated limits, set well above real use. Input past one is refused with OVER_LIMIT."""

BODY_BYTES = 64 * 1024 * 1024
# A stored failure holds a request and a reply, both escaped.
FILE_BYTES = 4 * BODY_BYTES
NESTING = 200
EVENTS = 500_000
PATTERN_STEPS = 1_000_000
# Past this, findings of one code are counted and not listed.
FINDINGS_PER_CODE = 20
