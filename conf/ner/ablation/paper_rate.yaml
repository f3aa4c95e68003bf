# @package _global_
# The paper's learning rate, under our schedule.
optimizer:
  lr: 5.0e-5
