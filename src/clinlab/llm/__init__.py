"""Asking LLMs: requests and answers, the backends, and the answer store."""
