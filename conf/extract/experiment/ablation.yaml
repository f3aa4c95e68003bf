# @package _global_
# Switches off each part in turn. Choose the corpus with data=.
hydra:
  mode: MULTIRUN
  sweeper:
    params:
      ablation: glob(*)
