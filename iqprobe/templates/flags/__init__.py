"""Find the parser flags that a model needs, and prove them with the parsers of an installed server."""
