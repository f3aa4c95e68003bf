# @package _global_
# Cyclic weight transfer: one model visits the sites in a fixed order. strategy.patience adds a stopping criterion.
strategy:
  kind: cwt
