# @package _global_
# Each visit starts Adam afresh.
tagger:
  keep_optimizer: false
