"""Doctor's steps. `runner.py` lists them in the order in which they are reported."""
