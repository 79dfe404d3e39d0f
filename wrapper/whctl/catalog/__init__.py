"""Describes a warehouse: its models, their stars, and the record of what was published."""
