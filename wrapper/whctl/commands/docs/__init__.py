"""Describes the published warehouse: its stars, where each column comes from, and its loads."""
