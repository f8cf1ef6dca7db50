"""Which of the routes that an agent requests are a model's."""

import re

from iqprobe.wire.protocol import Protocol
from iqprobe.wire.protocols import PROTOCOLS, protocol_of_route

_OTHER_MODEL_ROUTES = re.compile(
    r"[/:](completions?|embeddings|embed|embedContent|rerank|(de)?tokenize|count_tokens|countTokens|apply-template)/?$"
)


def chat_protocol(path: str) -> Protocol | None:
    # A thread's /messages route is not Anthropic's.
    return None if "/threads/" in path else protocol_of_route(path)


def is_model_route(path: str) -> bool:
    """Any other route, such as an OAuth exchange, may carry credentials that nothing marks as such."""
    lists_models = any(path.rstrip("/").endswith(protocol.models_route) for protocol in PROTOCOLS.values())
    return bool(lists_models or chat_protocol(path) or _OTHER_MODEL_ROUTES.search(path))
