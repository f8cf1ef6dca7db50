"""One module a protocol, over shared framing."""
