"""Run an agent's loop with made-up results."""
