"""Simulated eye-clinic notes, and visual acuity values as logMAR."""
