"""Helpers that know nothing of projects: errors, SQL quoting, DuckDB connections, progress and result rows."""
