"""Decide what to send and what to conclude."""
