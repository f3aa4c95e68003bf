"""Retrievers: each finds the aliases nearest to a string."""
