"""Clinical NLP experiments, from corpus files to a paper's tables."""
