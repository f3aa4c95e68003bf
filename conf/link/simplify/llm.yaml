kind: llm
