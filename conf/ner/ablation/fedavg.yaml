# @package _global_
# FedAvg in place of STWT: what with_fedadam is to be set against.
defaults:
  - override /strategy: fedavg
