"""Table schemas, versioned storage, releases and the DuckDB catalog."""
