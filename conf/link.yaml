# Entity linking: give each mention the code of a concept in a terminology.
#
# examples:
#   clinlab link -m candidates=tfidf,dense,ensemble
#   clinlab link data=ncbi_disease encoder=minilm reranker=shared

# Later entries win, and the command line wins over all.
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
