# @package _global_
# Windows with an entity are not favoured.
tagger:
  empty_share: 1.0
