# @package _global_
# How STWT and FedAvg scale when the same notes are dealt into more sites. A round is one visit to every site, so
# compare the points by their samples as well as their rounds.
hydra:
  mode: MULTIRUN
  sweeper:
    params:
      strategy: stwt,fedavg
      data.deal.sites: 2,4,8
