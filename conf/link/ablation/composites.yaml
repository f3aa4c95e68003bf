# @package _global_
# A mention is never split into parts.
candidates:
  composites: false
