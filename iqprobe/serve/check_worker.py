"""The process that judges the proxy's recordings. It reads pickled jobs on stdin, and answers on stdout."""

import os
import pickle
import sys
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from iqprobe.checks.case import Rules
from iqprobe.core.errors import CannotStore, CannotTest, OverLimit
from iqprobe.core.exchange import Exchange
from iqprobe.core.finding import Finding
from iqprobe.core.paths import as_text, dig
from iqprobe.core.result import Result
from iqprobe.store.failures import FailureStore
from iqprobe.store.files import read_json, write_json
from iqprobe.store.masking import protect_environment, protect_pairs
from iqprobe.store.recording import META, load_recording, write_assembled
from iqprobe.wire.read import read_reply

Judge = Callable[[Exchange, Rules], Result]


def unchecked(reason: str, folder: str) -> Result:
    fix = f"The exchange is recorded. `iqprobe parse-check {folder}` runs the checks again."
    return Result([Finding("CHECK_FAILED", reason, fix=fix)])


def main() -> None:
    if hasattr(os, "nice"):
        os.nice(5)
    protect_environment(os.environ)
    failures, rules, judge = pickle.load(sys.stdin.buffer)
    store = FailureStore(failures, shared=False)
    while True:  # until the end of stdin raises
        folder, credentials = pickle.load(sys.stdin.buffer)
        protect_pairs(credentials)
        try:
            result = _check(Path(folder), rules, judge, store)
        except CannotTest as error:
            result = Result([error.finding()])
        except Exception as error:
            result = unchecked(f"a check raised {error!r}", folder)
        pickle.dump(result, sys.stdout.buffer)
        sys.stdout.buffer.flush()


def _check(folder: Path, rules: Rules, judge: Judge, store: FailureStore) -> Result:
    exchange = load_recording(folder)
    learned: dict[str, str] = {}
    if not exchange.model and (model := as_text(dig(exchange.request, "model"))):
        exchange.model = learned["model"] = model
    if exchange.ending == "interrupted" and _is_whole(exchange):
        exchange.ending, exchange.detail = "complete", ""
        learned |= {"ending": "complete", "detail": ""}
    result = judge(exchange, rules)
    store.archive(result)
    with suppress(CannotStore):  # the verdict does not rest on these
        if learned:
            write_json(folder / META, read_json(folder / META) | learned)
        if result.stream and result.reply.document:
            write_assembled(folder, result.reply.document)
    result.exchange = replace(exchange, body=b"", request=None, arrivals=[])
    result.reply = replace(result.reply, document=None, origins={}, others=[])
    return result


def _is_whole(exchange: Exchange) -> bool:
    """SDKs hang up on a stream's last event, without waiting for the body to end."""
    try:
        reply = read_reply(exchange.body, sent_as=exchange.protocol)
    except OverLimit:
        return False
    unfinished = reply.broke_off or any(finding.code == "STREAM_NO_DONE" for finding in reply.findings)
    return bool(reply.error) or (reply.has_message and not unfinished)


if __name__ == "__main__":
    main()
