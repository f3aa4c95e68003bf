# @package _global_
# Eight simulated notes with model-labelled HPO codes. They show what a run does, and are too few to measure anything.
defaults:
  - override /kb: hpo
  - override /finder: matcher  # there are no training notes, so no pretrained model is of use

data:
  kind: example_notes
kb:
  roots: ["HP:0000118"]  # phenotypic abnormalities
