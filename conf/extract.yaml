# Extraction: find a terminology's concepts in raw notes, with or without annotations.
#
# examples:
#   clinlab extract kb.path=terms.csv output_dir=extractor
#   clinlab extract data=ncbi_disease

# Later entries win, and the command line wins over all.
defaults:
  - run
  - coded_corpus
  - _self_
  - kb: file
  - finder: matcher
  - assertion: rules
  - logger: wandb
  - data: none
  - experiment: null
  - ablation: none

# Below are the keys that all options of a group share. Each option's own keys are in its file.

data:
  notes: null                # notes without annotations, from which a finder may learn; they are never scored

finder:
  nested: false              # also give the mentions that lie inside longer ones
