# @package _global_
# One pass reads the context once, and every candidate beside it.
reranker:
  kind: shared
  k: 16                     # how many of the best candidates are rescored
  deduplicate: true         # read a repeated mention of a document only once
  epochs: 2                 # trainer.max_epochs is used instead, if it is set
  batch_size: 8             # mentions in a step, on each device
  warmup_steps: 20          # steps over which the learning rate rises from zero
  retrieval_weight: 20.0    # the weight of the retrieval score in a candidate's score
  rank_regularization: 0.0  # the weight, in the loss, of the distance from the retrieval scores
  dropout: false            # train with the backbone's dropout
  train_embeddings: false   # also train the word embeddings
optimizer:
  lr: 1.0e-4
