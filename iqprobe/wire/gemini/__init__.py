"""Gemini's native generateContent."""
