"""An exchange in, findings out."""
