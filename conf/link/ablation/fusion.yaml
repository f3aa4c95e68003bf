# @package _global_
# The ensemble takes each concept's best score, as the paper does, and not the mean.
candidates:
  fusion: max
