# No LLM.
kind: none
