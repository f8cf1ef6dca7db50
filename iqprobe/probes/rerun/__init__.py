"""Send archived failures again, and say whether they are fixed."""
