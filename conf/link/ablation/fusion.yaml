# @package _global_
candidates:
  fusion: max
