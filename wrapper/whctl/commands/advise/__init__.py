"""Proposes the aggregates that save most for their size."""
