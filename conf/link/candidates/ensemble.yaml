# TF-IDF and dense search together; candidates.members takes other retrievers.
kind: ensemble
