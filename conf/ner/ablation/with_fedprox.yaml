# @package _global_
# Not in recipe=best: FedProx's pull towards the weights that a site was sent.
tagger:
  proximal: 0.01
