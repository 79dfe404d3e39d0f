"""Proposes a dimensional model for an inventory, and writes it as dbt files."""
