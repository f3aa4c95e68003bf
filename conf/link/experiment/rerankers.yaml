# @package _global_
# The linking paper's Table 3: each backbone, without and with simplification. Choose the model with llm=.
defaults:
  - override /reranker: shared

hydra:
  mode: MULTIRUN
  sweeper:
    params:
      backbone: xlm_roberta,bne,pubmedbert,plantl
      simplify: none,llm
