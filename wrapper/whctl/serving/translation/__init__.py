"""Translates a query from PostgreSQL's SQL to DuckDB's, so that it gives the same answer.

It resolves every name and works out every type itself, and writes only constructs that are listed here as meaning the same in
both. Anything else is refused. So a query can reach no file, function or table that it is not given.
"""
