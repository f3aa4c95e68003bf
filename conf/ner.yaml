# Named entity recognition (NER): train taggers across sites, or ask an LLM.
#
# examples:
#   clinlab ner -m strategy=local,fedavg,stwt seed=0,1,2
#   clinlab ner experiment=strategies data=disease_federation

# Later entries win, and the command line wins over all.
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
