"""The chat protocol, its backends and the answer store."""
