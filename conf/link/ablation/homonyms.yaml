# @package _global_
# A concept's other aliases do not help to tell it from one that shares an alias.
candidates:
  homonyms: 0
