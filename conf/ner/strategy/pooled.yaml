# @package _global_
# The upper bound: all sites' notes in one place.
strategy:
  kind: pooled
