"""The seeded generator of synthetic raw files."""
