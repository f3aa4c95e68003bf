# The NER paper's Mixtral, under Ollama's name and at its address. Start Ollama with OLLAMA_CONTEXT_LENGTH=8192.
kind: openai
model: mixtral:8x7b-instruct-v0.1-q4_0
base_url: http://127.0.0.1:11434/v1
concurrency: 2
