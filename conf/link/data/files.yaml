# @package _global_
# Your own corpus: set data.test, with data.train and data.validation if you have them, or data.path to have it split.
defaults:
  - override /encoder: multilingual_minilm

data:
  kind: files
