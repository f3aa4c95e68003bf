# Weights & Biases. It gets the config and the numbers, and never any text from a corpus.
kind: wandb
offline: true                # nothing is uploaded until you run wandb sync
project: clinlab             # the wandb project
entity: null                 # the wandb user or team; by default, your own
