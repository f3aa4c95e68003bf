# @package _global_
# The encoder uses no 8-bit integers, and skips no alias. It encodes the terminology again.
encoder:
  int8: false
  skip_inverted: false
