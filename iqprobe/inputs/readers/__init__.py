"""One module for each kind of file that holds exchanges. `known.py` lists them."""
