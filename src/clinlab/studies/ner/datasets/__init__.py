"""The corpora of the NER study. Each module is one option of `data`."""
