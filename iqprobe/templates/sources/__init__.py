"""Load a chat template from a file, a folder, a server or the Hub."""
