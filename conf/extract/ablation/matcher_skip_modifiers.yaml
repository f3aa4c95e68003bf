# @package _global_
# No modifier may stand inside a mention.
finder:
  skip_modifiers: false
