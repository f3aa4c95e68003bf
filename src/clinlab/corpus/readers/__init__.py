"""One reader for each corpus format: a function from a path to drafts of documents."""
