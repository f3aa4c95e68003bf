# @package _global_
# Every word of an alias must be in the mention.
finder:
  omit_words: false
