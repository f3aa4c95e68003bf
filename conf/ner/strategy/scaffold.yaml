# @package _global_
# SCAFFOLD: FedAvg with control variates, which correct each site's drift. It sends twice FedAvg's bytes.
strategy:
  kind: scaffold
  global_lr: 1.0          # the server moves the weights by this multiple of the sites' mean change
  weight_by_size: false   # whether a site counts in proportion to its number of training examples
  server_optimizer: none  # adam is FedAdam
  server_lr: 0.0004       # the learning rate of the server's optimizer
