# @package _global_
candidates:
  abbreviations: false
