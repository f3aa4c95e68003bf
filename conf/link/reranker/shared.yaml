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
  nil: false                # allow the answer NO_CODE, learnt from mentions that have no right candidate
  context: 128              # characters that are read on each side of the mention
  max_tokens: 512           # the limit for the context and one candidate together
optimizer:
  lr: 1.0e-4                # the learning rate at the peak of its schedule
