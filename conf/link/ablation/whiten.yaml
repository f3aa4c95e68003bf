# @package _global_
candidates:
  whiten: false
