"""Retrievers, which find the aliases that are most similar to a string.

Each module here is one kind of retriever, apart from `base` and those whose names start with an underscore.
"""
