"""Few-shot NER with an LLM."""
