# A chat model run in this process by transformers. This one is small enough for a CPU; llm.model takes any other.
kind: local
model: HuggingFaceTB/SmolLM2-135M-Instruct
