# @package _global_
# The head learns at the rate of the rest.
optimizer:
  head_lr: null
