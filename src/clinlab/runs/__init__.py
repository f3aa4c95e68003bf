"""Hydra: config checks, sweeps, run folders and the tracker."""
