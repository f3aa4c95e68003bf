# @package _global_
# Every part's own default.
