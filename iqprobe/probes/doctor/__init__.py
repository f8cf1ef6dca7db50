"""Test an endpoint from "does it answer" to "does the second turn work", and name the one cause."""
