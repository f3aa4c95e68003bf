# @package _global_
# The prompt shows the names of the best candidates.
simplify:
  concepts: 5
