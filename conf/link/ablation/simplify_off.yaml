# @package _global_
# Nothing is rewritten.
defaults:
  - override /simplify: none
