"""The terminal reporter, and one view for each kind of outcome."""
