"""Two replies in, changes by field path out."""
