# Your own terminology: set kb.path, and kb.format if the file's name does not settle it.
kind: file
