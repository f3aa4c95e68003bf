# @package _global_
# Cyclic weight transfer: one model visits the sites in a fixed order, until validation stops gaining.
strategy:
  kind: cwt
  patience: 5
