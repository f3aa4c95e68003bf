# @package _global_
candidates:
  train_aliases: false
