# @package _global_
# A line that introduces a list does not affect the assertion of its items.
assertion:
  lists: false
