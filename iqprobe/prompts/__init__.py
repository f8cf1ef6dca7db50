"""Test conversations, and the detectors that read a rendered prompt."""
