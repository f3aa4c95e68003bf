# @package _global_
# The encoder learns at the paper's rate, under our schedule.
optimizer:
  lr: 5.0e-5
