# @package _global_
# The items of a list share no words.
finder:
  coordination: false
