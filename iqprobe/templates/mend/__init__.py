"""Mend a chat template. Each mend proposes changes, and the search keeps one only if rendering proves it."""
