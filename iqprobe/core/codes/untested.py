"""Reasons why nothing could be concluded."""

from functools import partial

from iqprobe.core.code import Code

_untested = partial(Code, level="error", untested=True)

CODES = (
    _untested("BAD_INPUT", "client",
        meaning="A file or an option that you gave is missing or unreadable.",
        fix="Correct what the message names, and run the command again."),
    _untested("OVER_LIMIT", "client",
        meaning="An input or a reply is past a stated limit, or a schema pattern or a template ran too long.",
        fix="Try a smaller input. The limits are listed in docs/limits.md."),
    _untested("STORE_FAILED", "client",
        meaning="A recording could not be written. It is a warning if only the failure file could not.",
        fix="Free some disk space, or point --runs and --failures at a writable folder."),
    _untested("CHECK_FAILED", "client",
        meaning="The proxy passed and recorded the exchange, but iqprobe's own checks crashed or hung on it.",
        fix="Run `iqprobe parse-check` on the recording, and report what it prints to iqprobe's maintainers."),
    _untested("CONNECT_FAILED", "transport",
        meaning="No reply began: the name did not resolve, the connection or TLS failed, or time ran out.",
        fix="Check the scheme, host and port, and that the server is running."),
    _untested("AUTH_FAILED", "client",
        meaning="The endpoint refused the key, or wants one.",
        fix="Put the key in IQPROBE_API_KEY, or name its variable with api_key_env in iqprobe.toml."),
    _untested("UNKNOWN_MODEL", "client",
        meaning="The server has no such model, or none was chosen.",
        fix="Pass --model with a name that the server lists. Case matters.",
        server_fixes={"ollama": "Pass --model with a name from `ollama list`, or `ollama pull` the model."}),
    _untested("WRONG_PATH", "client",
        meaning="The server has no such route, or redirects it elsewhere.",
        fix="Check the base URL's path: add or drop /v1, and include any prefix that the server was started with.",
        server_fixes={"llama.cpp": "If the server was started with --api-prefix, put that prefix before /v1."},
        explains=("HTML_BODY", "RAW_NOT_JSON")),
    _untested("UNAVAILABLE", "server",
        meaning="The endpoint is overloaded, rate-limited, out of credit or down, and retries did not help.",
        fix="Wait and try again. Check the quota, and that the model has finished loading.",
        explains=("HTML_BODY", "RAW_NOT_JSON")),
    _untested("TIMED_OUT", "transport",
        meaning="The reply began, and did not end within the timeout.",
        fix="Raise --timeout, or lower the request's token limit."),
    _untested("INTERRUPTED", "client",
        meaning="The recording was stopped before the reply ended.",
        fix="Send the request again."),
    _untested("REPLY_PENDING", "client",
        meaning="The server queued or paused the turn, so there is no answer to judge yet.",
        fix='Send the request without "background", or send the paused turn back to continue it.'),
    _untested("THINKING_UNFINISHED", "client",
        meaning="The model spent the whole of a probe's raised token limit on reasoning, and never answered.",
        fix="Raise --max-tokens, or turn thinking off."),
)  # fmt: skip
