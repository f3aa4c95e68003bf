# @package _global_
# A training mention counts as much as an alias of the terminology.
candidates:
  train_discount: 0
