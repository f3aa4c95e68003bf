"""Timings of clinlab beside its peers: run scripts/benchmark."""
