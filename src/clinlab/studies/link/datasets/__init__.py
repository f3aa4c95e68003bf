"""The corpora of the linking study. Each module is one option of `data`."""
