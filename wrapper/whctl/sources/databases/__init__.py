"""Reads SQLite, PostgreSQL and MySQL: their catalogs, their rows, and their streams of changes."""
