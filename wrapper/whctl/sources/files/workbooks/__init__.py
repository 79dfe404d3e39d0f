"""Reads spreadsheets: xlsx, and the older xls."""
