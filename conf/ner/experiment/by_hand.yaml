# @package _global_
# For sites that carry parcels by hand: few, long rounds, and half the bytes.
rounds: 10
steps_per_round: 50
evaluate_every: 2
federation:
  precision: half
