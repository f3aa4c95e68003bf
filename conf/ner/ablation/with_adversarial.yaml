# @package _global_
# Not in recipe=best: training on pushed word embeddings too, which doubles the time.
tagger:
  adversarial: 0.065
