# @package _global_
# What each part of recipe=best is worth, and each option that it leaves off.
hydra:
  mode: MULTIRUN
  sweeper:
    params:
      ablation: glob(*)
