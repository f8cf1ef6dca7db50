"""Find the smallest request that still shows a fault."""
