"""Every table, declared once. Checks, DuckDB comments and the table reference derive from these classes."""
