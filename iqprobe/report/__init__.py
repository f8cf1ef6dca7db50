"""Show results and events."""
