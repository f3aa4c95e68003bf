# @package _global_
# It encodes the terminology again.
encoder:
  int8: false
  skip_inverted: false
