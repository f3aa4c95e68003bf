# @package _global_
# No training: a few-shot LLM, chosen with llm=.
strategy:
  kind: llm
