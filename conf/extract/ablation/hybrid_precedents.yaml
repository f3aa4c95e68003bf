# @package _global_
# The hybrid finder does not weigh how the training notes coded a wording.
finder:
  precedents: false
