"""Keeps values out of the landing: those of masked columns, and those of people who were forgotten."""
