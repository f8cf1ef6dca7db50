"""What each coding agent sends, what it cannot read, and how it is configured."""
