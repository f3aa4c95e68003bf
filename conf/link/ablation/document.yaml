# @package _global_
# A document's other mentions are not used.
candidates:
  document: 0
