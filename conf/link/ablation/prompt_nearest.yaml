# @package _global_
# Each mention is shown its most similar training mentions.
simplify:
  examples: nearest
