# @package _global_
# FedProx: FedAvg in which each site's weights are pulled towards those that it was sent.
strategy:
  kind: fedprox
  mu: 0.01                # the weight of the proximal term; 0 is FedAvg
  weight_by_size: false   # whether a site counts in proportion to its number of training examples
  server_optimizer: none  # adam is FedAdam
  server_lr: 0.0004       # the learning rate of the server's optimizer
