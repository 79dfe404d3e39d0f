"""Writes new projects."""
