# @package _global_
candidates:
  composites: false
