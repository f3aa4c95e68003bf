# @package _global_
# Each word's likeliest tag, whether or not the sequence is valid.
tagger:
  decoding: greedy
