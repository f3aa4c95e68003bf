# MiniLM: English, 23M parameters. It is small enough to train on a laptop.
name: sentence-transformers/all-MiniLM-L6-v2
