# @package _global_
# The prompt shows the text around the mention.
simplify:
  context: 100
