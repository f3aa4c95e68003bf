# Over 50 languages, 118M parameters, most of them in the vocabulary.
name: sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2
