# @package _global_
# Layperson synonyms of the Human Phenotype Ontology, linked to what is left of it. Needs no download.
defaults:
  - override /kb: hpo

data:
  kind: hpo_lay
  root: null                 # the corpus's own folder or archive; without it, what can be downloaded is
