"""Methods that place texts, one to a file."""
