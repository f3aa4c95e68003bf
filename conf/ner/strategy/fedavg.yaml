# @package _global_
# Federated averaging: every site trains the same weights, and a server takes their mean.
strategy:
  kind: fedavg
  weight_by_size: false   # whether a site counts in proportion to its number of training examples
  server_optimizer: none  # adam is FedAdam
  server_lr: 0.0004       # the learning rate of the server's optimizer
