# The matcher, without the matches that the linker or a tagger trained on data.notes rejects. It uses no annotations.
defaults:
  - matcher
  - _self_

kind: checked
min_similarity: 0.65         # an inexact match is left out if the linker gives its concept a lower score; 0 is off
min_coverage: 0.05           # a match is left out if the self-trained tagger gives its words a lower mean probability; 0 is off
self_training_rounds: 30     # the rounds for which that tagger is trained; a longer training would learn the matcher's mistakes
self_training_matches: 2000  # that tagger is trained only if data.notes have this many confident matches
