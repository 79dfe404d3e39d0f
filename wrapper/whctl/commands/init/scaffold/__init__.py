"""Writes new projects, and renews the kit in existing ones."""
