"""Linking and NER measures, computed from predictions."""
