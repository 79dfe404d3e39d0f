"""Capture techniques decide which of a source's rows are changes, and land them."""
