"""The keys and cookies that a log prints. A server's error may repeat one, without the name that gives it away."""

import re

from iqprobe.store.credentials import find_secrets
from iqprobe.store.key_formats import looks_like_password
from iqprobe.store.masking import protect_recent

_HEADER = re.compile(r"""(authorization|api[-_]key|cookie)\\?["']? ?[:=] ?\\?["']?([^"'\\\n]{8,4000})""", re.IGNORECASE)


def protect_printed_headers(text: str) -> None:
    secrets = find_secrets(headers=dict.fromkeys(_HEADER.findall(text)))
    protect_recent(secret for secret in secrets if looks_like_password(secret.value))
