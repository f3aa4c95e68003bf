"""What all of clinlab's neural models share: loading, the choice of device and precision, batching and training."""
