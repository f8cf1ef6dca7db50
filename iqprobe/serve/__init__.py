"""The mock endpoint and the proxy."""
