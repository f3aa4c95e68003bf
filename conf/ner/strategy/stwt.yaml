# Stochastic weight transfer: one model visits the sites, in a new order each round.
kind: stwt
