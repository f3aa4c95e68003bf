# @package _global_
# The tagger proposes only the spans that it thinks more likely than not.
finder:
  min_tagged: 0.5
