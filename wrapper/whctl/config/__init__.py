"""Reads a project's settings and source declarations, without importing dbt."""
