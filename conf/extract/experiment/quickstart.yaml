# @package _global_
# A few simulated notes, coded against the Human Phenotype Ontology by the matcher. It takes seconds.
defaults:
  - override /data: example_notes
  - override /finder: matcher
