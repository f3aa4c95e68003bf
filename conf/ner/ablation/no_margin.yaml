# @package _global_
# Doubtful spans are kept.
tagger:
  margin: 0
