"""Name a server's error from its wording, and from what is wrong with the request."""
