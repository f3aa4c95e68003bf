# @package _global_
# Abbreviations are searched for as they are written.
candidates:
  abbreviations: false
