# English, 23M parameters: trains on a laptop.
name: sentence-transformers/all-MiniLM-L6-v2
