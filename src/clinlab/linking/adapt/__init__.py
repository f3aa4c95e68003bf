"""Adapting the dense encoder to a terminology and its training mentions."""
