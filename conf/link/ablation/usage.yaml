# @package _global_
# How often train gives a concept to the same wording is not used.
candidates:
  usage: 0
