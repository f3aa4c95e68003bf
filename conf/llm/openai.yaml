# Any server that speaks OpenAI's chat protocol. Set llm.model, and llm.base_url unless it is OpenAI's own.
kind: openai
