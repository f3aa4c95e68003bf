# `clinlab link`. Later entries win, and the command line wins over all. `clinlab link --cfg job` shows every key.
defaults:
  - _self_
  - kb: file
  - candidates: ensemble
  - encoder: minilm
  - simplify: none
  - backbone: minilm
  - reranker: none
  - llm: none
  - logger: wandb
  - recipe: best
  - data: hpo_lay
  - experiment: null
  - ablation: none
