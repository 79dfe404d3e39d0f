"""Keeps a copy of the schema `main` on a PostgreSQL server."""
