"""Runs dbt on a private copy of the warehouse, and publishes it when every test has passed."""
