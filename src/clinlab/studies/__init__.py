"""The linker and the tagger end to end: fit, evaluate, save, load and predict."""
