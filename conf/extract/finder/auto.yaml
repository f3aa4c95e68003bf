# hybrid given enough annotated notes, checked given only enough data.notes, and otherwise matcher. It has the keys of all three.
defaults:
  - hybrid
  - checked
  - _self_

kind: auto
use_labels: true        # with false, the annotated splits are only scored, and nothing is learnt from them
training_mentions: 1000 # the hybrid finder is chosen if the training notes have this many annotated mentions
