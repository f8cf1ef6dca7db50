"""Endpoint settings, the recorder, the stores and masking."""
