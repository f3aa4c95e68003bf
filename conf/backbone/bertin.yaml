# BERTIN: Spanish, general text. It has the size of bne, and replaces it in the experiments.
name: bertin-project/bertin-roberta-base-spanish
