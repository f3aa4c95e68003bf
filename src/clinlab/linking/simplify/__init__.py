"""Rewriting hard mentions with an LLM, and searching again."""
