# @package _global_
candidates:
  train_discount: 0
