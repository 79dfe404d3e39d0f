"""landing.duckdb: the change logs, and the record of what was read to make them."""
