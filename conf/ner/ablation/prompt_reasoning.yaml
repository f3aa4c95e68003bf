# @package _global_
# The model explains before it answers.
prompting:
  reasoning: true
