# @package _global_
# The matcher proposes nothing to the hybrid finder.
finder:
  with_matcher: false
