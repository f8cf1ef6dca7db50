"""The script that judges the proxy's exchanges in a child process."""

import os
import sys
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from iqprobe.checks.case import Rules
from iqprobe.checks.conversation.tracker import ConversationTracker
from iqprobe.checks.finish import finish
from iqprobe.core.errors import CannotStore, CannotTest, OverLimit
from iqprobe.core.exchange import Exchange
from iqprobe.core.result import Result
from iqprobe.serve.job import Job
from iqprobe.serve.request_body import parse_request
from iqprobe.store.credentials import Secret
from iqprobe.store.failures import FailureStore
from iqprobe.store.files import read_json, write_json
from iqprobe.store.masking import keys_in_reply, protecting, secrets_in
from iqprobe.store.recording import META, write_assembled
from iqprobe.wire.read import read_reply

Judge = Callable[[Exchange, Rules], Result]


def make_handler(failures: Path, rules: Rules, judge: Judge, conversations: int) -> Callable[[Job], Result]:
    if sys.platform != "win32":
        os.nice(5)  # the traffic comes first
    return CheckWorker(failures, rules, judge, conversations).check


class CheckWorker:
    """Gets the exchanges one at a time, in the order in which they ended.

    `conversations` is how many an earlier worker numbered before it crashed.
    """

    def __init__(self, failures: Path, rules: Rules, judge: Judge, conversations: int = 0) -> None:
        self._rules, self._judge = rules, judge
        self._store = FailureStore(failures, shared=False)
        self._tracker = ConversationTracker(rules, conversations)

    def check(self, job: Job) -> Result:
        try:
            return self._check(job)
        except CannotTest as error:
            return Result([error.finding()])
        except Exception as error:
            return Result([job.check_failed(f"a check raised {error!r}")])

    def _check(self, job: Job) -> Result:
        exchange, folder = job.exchange, Path(job.folder)
        exchange.request = parse_request(job.request_body)
        left_at_the_end = exchange.ending == "interrupted" and _is_whole(exchange)
        if left_at_the_end:
            exchange.ending, exchange.detail = "complete", ""
        result = self._judge(exchange, self._rules)
        if job.unread_request and result.ok:  # a fault in the reply stands, but a pass needs the request too
            result.findings = finish([*result.findings, job.unread_request], self._rules)
        with protecting(job.secrets):
            self._store.archive(result)
            with suppress(CannotStore):  # the verdict does not rest on these files
                if left_at_the_end:
                    write_json(folder / META, read_json(folder / META) | {"ending": "complete", "detail": ""})
                if result.stream and result.reply.document:
                    with protecting(_later_secrets(job)):
                        write_assembled(folder, result.reply.document)
        # After archiving, since a failure file holds one exchange, and could not show a fault between turns again.
        self._tracker.follow(result)
        # The report needs none of the large parts, so they are not sent back.
        job.drop_bodies()
        result.request_view = None
        result.reply = replace(result.reply, document=None, origins={}, others=[])
        return result


def _later_secrets(job: Job) -> list[Secret]:
    """Those that the disk writer's search of the request's bytes could not find."""
    # Some clients escape characters such as & and /, which hides what stands around a key.
    has_escapes = b"\\u00" in job.request_body or b"\\/" in job.request_body
    return secrets_in(job.exchange) if has_escapes else keys_in_reply(job.exchange.body)


def _is_whole(exchange: Exchange) -> bool:
    """SDKs hang up on a stream's last event, without waiting for the body to end."""
    try:
        reply = read_reply(exchange.body, sent_as=exchange.protocol)
    except OverLimit:
        return False
    unfinished = reply.broke_off or any(finding.code == "STREAM_NO_DONE" for finding in reply.findings)
    return bool(reply.error) or (reply.has_message and not unfinished)
