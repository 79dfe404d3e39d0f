"""Answers SQL written against a base star from the smallest table that gives exactly the same result."""

from whctl.navigator.navigator import Navigator, Plan

__all__ = ["Navigator", "Plan"]
