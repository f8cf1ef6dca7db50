"""Run a script in a child process that can be killed, and exchange messages with it."""
