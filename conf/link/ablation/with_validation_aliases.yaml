# @package _global_
# Not in recipe=best, since it changes the protocol. It shows on test alone.
candidates:
  validation_aliases: true
