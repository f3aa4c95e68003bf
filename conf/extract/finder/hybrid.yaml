# A tagger and the matcher propose mentions, the linker codes them, and a small model chooses. It needs annotated notes.
defaults:
  - matcher
  - _self_

kind: hybrid
threshold: auto       # a span with a lower confidence gets no code; auto gives the best document F1 on validation
min_tagged: 0.03      # the tagger proposes every span to which it gives at least this probability
with_matcher: true    # the matcher proposes spans and codes too
precedents: true      # weigh how the training notes coded the same wording
