# @package _global_
# Each site trains alone, and its model is scored at every site.
strategy:
  kind: local
