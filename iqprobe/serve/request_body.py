"""Read the body of a request that the proxy has passed on."""

import gzip
import sys
import zlib
from io import BytesIO
from typing import Any

from iqprobe.core import limits
from iqprobe.core.errors import OverLimit
from iqprobe.core.jsontext import parse_json

if sys.version_info >= (3, 14):
    from compression import zstd
else:
    from backports import zstd


def decompress(body: bytes, content_encoding: str) -> bytes:
    """Raises OverLimit, or ValueError with the reason."""
    encodings = [name.strip() for name in content_encoding.lower().split(",")]
    for encoding in reversed(encodings):
        if len(body) > limits.BODY_BYTES:
            break
        try:
            # A small body can hold gigabytes, so reading stops just past the limit.
            body = _decompress_start(body, encoding, limits.BODY_BYTES + 1)
        except (OSError, EOFError, zlib.error, zstd.ZstdError) as error:
            raise ValueError(f"the request is not valid {encoding} ({error})") from None
    if len(body) > limits.BODY_BYTES:
        raise OverLimit(f"the request is larger than {limits.BODY_BYTES >> 20} MiB")
    return body


def _decompress_start(body: bytes, encoding: str, size: int) -> bytes:
    match encoding:
        case "" | "identity":
            return body
        case "gzip" | "x-gzip":
            return gzip.GzipFile(fileobj=BytesIO(body)).read(size)
        case "deflate":
            return zlib.decompressobj().decompress(body, size)
        case "zstd":
            return zstd.ZstdFile(BytesIO(body)).read(size)
    raise ValueError(f"iqprobe can't read the request's Content-Encoding, {encoding}")


def parse_request(body: bytes) -> Any:
    """None if it is not JSON. An agent may send anything, and the reply can still be judged."""
    try:
        return parse_json(body.decode("utf-8-sig"))
    except (ValueError, OverLimit):
        return None
