# @package _global_
candidates:
  homonyms: 0
