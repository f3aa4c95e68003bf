"""Rerankers: models that read a mention in its context and put its candidates in a better order."""
