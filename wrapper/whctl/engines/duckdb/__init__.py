"""The warehouse as one DuckDB file, built in a private copy and published by a rename."""
