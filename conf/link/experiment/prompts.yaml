# @package _global_
# What simplification is worth, each way of prompting for it, and the learned gate. Choose the model with llm=.
defaults:
  - override /simplify: llm

simplify:
  threshold: 0.85

hydra:
  mode: MULTIRUN
  sweeper:
    params:
      ablation: glob([none,prompt_*,simplify_*])
