"""One module for each server or gateway: its signs, inspection routes, parser names and fixes."""
