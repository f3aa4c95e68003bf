# The linking paper's model. It runs at OpenAI, so it needs llm.allow_remote=true and OPENAI_API_KEY.
kind: openai
model: gpt-4-0125-preview
context_tokens: 128000
structured: json  # It is older than schemas.
requests_per_minute: 500
tokens_per_minute: 30000
