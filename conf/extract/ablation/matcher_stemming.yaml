# @package _global_
# Inflected forms of a word are not matched.
finder:
  stemming: false
