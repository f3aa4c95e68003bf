# @package _global_
# One request finds the spans, and another types them.
prompting:
  two_steps: true
