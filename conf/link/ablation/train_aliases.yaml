# @package _global_
# Training mentions do not become aliases.
candidates:
  train_aliases: false
