"""Endpoint settings, the recorder, the session and retries."""
