# @package _global_
# Not in recipe=best, since it trains: the encoder is fine-tuned first.
encoder:
  adapt: true
