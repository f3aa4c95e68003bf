# @package _global_
# What the notes say that a short form stands for is not read.
finder:
  definitions: false
