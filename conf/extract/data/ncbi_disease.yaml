# @package _global_
# NCBI Disease (Doğan, Leaman and Lu 2014): English abstracts linked to MeSH and OMIM.
defaults:
  - override /kb: medic

data:
  kind: ncbi_disease
  root: null                 # the corpus's own folder or archive; without it, what can be downloaded is
