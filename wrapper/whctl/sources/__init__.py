"""Reads rows from folders of files, databases and Python functions, and converts their values to the declared types."""
