# @package _global_
# No tagger is trained on data.notes to reject matches.
finder:
  min_coverage: 0
