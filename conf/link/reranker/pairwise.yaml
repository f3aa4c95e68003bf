# @package _global_
# The cross-encoder of Borchert et al. (2024), with their settings: one pass for each candidate.
reranker:
  kind: pairwise
  k: 64
  deduplicate: false
  epochs: 20
  batch_size: 1
  warmup_steps: 100
  retrieval_weight: 0.0
  rank_regularization: 1.0
  dropout: true
  train_embeddings: true
optimizer:
  lr: 2.0e-5
