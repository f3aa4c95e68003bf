# @package _global_
# The linker rejects no match.
finder:
  min_similarity: 0
