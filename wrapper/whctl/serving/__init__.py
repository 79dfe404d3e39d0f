"""Gives the schema `main` to PostgreSQL's clients: through a mirror on a real server, or by speaking its protocol."""
