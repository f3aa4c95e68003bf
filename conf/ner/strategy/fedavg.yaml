# @package _global_
# Every site trains the same weights, and a server takes their mean.
strategy:
  kind: fedavg
