# No training: a few-shot LLM, chosen with llm=.
kind: llm
