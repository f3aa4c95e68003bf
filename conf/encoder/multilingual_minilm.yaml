# A small model for other languages that is quick on a CPU.
name: sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2
