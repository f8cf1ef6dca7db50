"""Tool declarations: convert, lint, validate arguments, type a raw value."""
