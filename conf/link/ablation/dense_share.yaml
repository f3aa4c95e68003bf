# @package _global_
candidates:
  dense_share: 0.5
