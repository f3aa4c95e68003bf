# @package _global_
# The encoder's vectors are used as they are.
candidates:
  whiten: false
