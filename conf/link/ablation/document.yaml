# @package _global_
candidates:
  document: 0
