# @package _global_
# Not in recipe=best: each site trains on alone after the federation.
tagger:
  finetune_rounds: 10
