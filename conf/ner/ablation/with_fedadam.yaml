# @package _global_
# Not in recipe=best: FedAvg with Adam at the server.
defaults:
  - override /strategy: fedavg

strategy:
  server_optimizer: adam
