# Offline: nothing is uploaded until `wandb sync`, or with logger.offline=false.
kind: wandb
