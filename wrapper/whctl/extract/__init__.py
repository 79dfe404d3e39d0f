"""Finds which of a source's rows are changes, and lands them."""
