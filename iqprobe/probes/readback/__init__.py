"""Read a stored run back, and say what its command said when it ran."""
