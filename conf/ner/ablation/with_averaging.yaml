# @package _global_
# Not in recipe=best: the mean of the last rounds' weights.
strategy:
  average_last: 5
