# A small English model that is quick on a CPU.
name: sentence-transformers/all-MiniLM-L6-v2
