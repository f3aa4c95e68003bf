# @package _global_
# No warm-up and no decay.
tagger:
  schedule: constant
