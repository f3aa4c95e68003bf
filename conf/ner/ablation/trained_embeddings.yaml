# @package _global_
# The word embeddings are trained and sent too.
tagger:
  train_embeddings: true
