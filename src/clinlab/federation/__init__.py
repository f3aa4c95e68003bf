"""Strategies, the round loop and transports. Knows weights and sites, not NER."""
