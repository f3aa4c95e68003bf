# @package _global_
# One pass reads the context once and every candidate beside it.
reranker:
  kind: shared
optimizer:
  lr: 1.0e-4
