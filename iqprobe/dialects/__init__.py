"""Model text to calls: a table of syntaxes over four shapes, and one framing layer for reasoning."""
