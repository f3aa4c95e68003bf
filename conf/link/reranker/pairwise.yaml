# @package _global_
# The cross-encoder of Borchert et al. (2024), with their settings. It makes one pass for each candidate.
reranker:
  kind: pairwise
  k: 64                     # how many of the best candidates are rescored
  deduplicate: false        # read a repeated mention of a document only once
  epochs: 20                # trainer.max_epochs is used instead, if it is set
  batch_size: 1             # mentions in a step, on each device
  warmup_steps: 100         # steps over which the learning rate rises from zero
  retrieval_weight: 0.0     # the weight of the retrieval score in a candidate's score
  rank_regularization: 1.0  # the weight, in the loss, of the distance from the retrieval scores
  dropout: true             # train with the backbone's dropout
  train_embeddings: true    # also train the word embeddings
  nil: false                # allow the answer NO_CODE, learnt from mentions that have no right candidate
  context: 128              # characters that are read on each side of the mention
  max_tokens: 512           # the limit for the context and one candidate together
optimizer:
  lr: 2.0e-5                # the learning rate at the peak of its schedule
