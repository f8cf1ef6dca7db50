"""Many requests, for rates: what to send, sending it, counting it, and comparing two runs."""
