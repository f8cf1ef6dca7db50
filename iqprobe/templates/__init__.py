"""Render and audit a chat template, and learn its dialect."""
