# `clinlab ner`. Later entries win, and the command line wins over all. `clinlab ner --cfg job` shows every key.
defaults:
  - _self_
  - backbone: minilm
  - strategy: stwt
  - llm: none
  - logger: wandb
  - recipe: best
  - data: acuity
  - experiment: null
  - ablation: none
