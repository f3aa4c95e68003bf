# @package _global_
candidates:
  usage: 0
