# @package _global_
candidates:
  prior: 0
