"""Runs, failures, the journal, and masking."""
