"""Decides which records are the same person or thing."""
