"""Turns the text that readers fetch into values of the declared types, or into reasons to reject it."""
