"""Concepts, their aliases, and the readers of terminology files."""
