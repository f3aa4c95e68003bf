"""The NER study."""
