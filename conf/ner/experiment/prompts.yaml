# @package _global_
# What each way of prompting is worth. Choose the model with llm=.
defaults:
  - override /strategy: llm
  - override /llm: local

hydra:
  mode: MULTIRUN
  sweeper:
    params:
      ablation: glob([none,prompt_*])
