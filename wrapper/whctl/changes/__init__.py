"""Compares two states of a warehouse: for the record that each publish keeps, and for `diff` and `plan`."""
