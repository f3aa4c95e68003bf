# @package _global_
# Aliases that are everyday words are trusted as much as others.
finder:
  drop_everyday: false
