# @package _global_
# Stochastic weight transfer: one model visits the sites, in a new order each round.
strategy:
  kind: stwt
