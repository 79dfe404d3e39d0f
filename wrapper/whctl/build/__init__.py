"""Runs dbt, and checks what it builds."""
