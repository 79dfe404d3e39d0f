"""Runs the extraction of many tables: in order, in parallel, and on schedule."""
