# @package _global_
# The best that we know, which is what every key defaults to.
