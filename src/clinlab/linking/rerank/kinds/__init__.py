"""The built-in kinds of reranker. Each module is one kind, and defines a class with the members of `Layout`."""
