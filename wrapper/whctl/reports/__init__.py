"""Reads the warehouse and the landing on a person's behalf."""
