"""The built-in LLM backends, one in each module."""
