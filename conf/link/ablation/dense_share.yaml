# @package _global_
# The ensemble's members count equally.
candidates:
  dense_share: 0.5
