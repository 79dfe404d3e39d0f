"""Finds the tables in files that have no declaration, and the settings that read them."""
