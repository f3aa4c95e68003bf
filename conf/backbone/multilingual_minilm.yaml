# Multilingual MiniLM: over 50 languages, 118M parameters, most of them in the word embeddings.
name: sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2
