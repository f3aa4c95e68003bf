# @package _global_
# A learned gate decides which rewrites are kept.
simplify:
  gate: learned
