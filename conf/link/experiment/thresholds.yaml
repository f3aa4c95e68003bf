# @package _global_
# The linking paper's Table 2 and Figures 3 and 4. Choose the model with llm=. The last point rewrites every mention.
defaults:
  - override /simplify: llm

simplify:
  analyse: true

hydra:
  mode: MULTIRUN
  sweeper:
    params:
      simplify.threshold: 0,0.05,0.1,0.15,0.2,0.25,0.3,0.35,0.4,0.45,0.5,0.55,0.6,0.65,0.7,0.75,0.8,0.85,0.9,0.95,1,1.01
