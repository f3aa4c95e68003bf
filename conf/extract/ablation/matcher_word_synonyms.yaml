# @package _global_
# The words of an alias are not replaced with their synonyms.
finder:
  word_synonyms: false
