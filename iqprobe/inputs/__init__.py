"""Turn the files that users have into exchanges or requests."""
