# @package _global_
# How often a concept occurs in train is not used.
candidates:
  prior: 0
