"""Ollama's native chat route."""
