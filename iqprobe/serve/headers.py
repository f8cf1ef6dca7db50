"""Which headers cross the proxy."""

from iqprobe.client.recorder import RawHeaders

Pairs = list[tuple[str, str]]

_HOP_BY_HOP = frozenset(
    {
        *(b"connection", b"keep-alive", b"te", b"trailer", b"transfer-encoding", b"upgrade"),
        *(b"proxy-authenticate", b"proxy-authorization", b"proxy-connection"),
    }
)
_READABLE_ENCODINGS = (b"gzip", b"x-gzip", b"deflate", b"identity")


def end_to_end(headers: RawHeaders) -> RawHeaders:
    listed = b",".join(value for name, value in headers if name.lower() == b"connection")
    dropped = _HOP_BY_HOP | {name.strip() for name in listed.lower().split(b",")}
    if any(name.lower() == b"transfer-encoding" for name, _ in headers):
        dropped |= {b"content-length"}  # the chunks decide, and the next hop is framed anew
    return [(name, value) for name, value in headers if name.lower() not in dropped]


def for_upstream(headers: RawHeaders) -> RawHeaders:
    return [
        (name, _readable(value) if name == b"accept-encoding" else value)
        for name, value in end_to_end(headers)
        if name not in (b"host", b"expect")
    ]


def _readable(accepted: bytes) -> bytes:
    """A reply in Brotli or Zstandard could be neither checked nor masked."""
    offers = accepted.split(b",")
    kept = [offer for offer in offers if offer.partition(b";")[0].strip().lower() in _READABLE_ENCODINGS]
    return b",".join(kept).strip() or b"identity"


def as_pairs(headers: RawHeaders) -> Pairs:
    return [(name.decode("latin-1"), value.decode("utf-8", "replace")) for name, value in headers]
