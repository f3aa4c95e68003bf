# @package _global_
# The words of a mention must be in the order of its alias, unless one is a synonym.
finder:
  any_order: false
