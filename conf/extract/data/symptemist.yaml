# @package _global_
# SympTEMIST (Lima-López et al. 2023): Spanish case reports linked to SNOMED CT. Set data.root to your copy.
defaults:
  - override /kb: symptemist
  - override /encoder: multilingual_minilm
  - override /backbone: multilingual_minilm

data:
  kind: symptemist
  root: null                 # the corpus's own folder or archive; without it, what can be downloaded is
kb:
  umls:
    languages: [SPA, ENG]  # used if kb.umls.path is set
