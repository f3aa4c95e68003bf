# @package _global_
# Three ways to find candidates, compared in about a minute on a CPU.
hydra:
  mode: MULTIRUN
  sweeper:
    params:
      candidates: tfidf,dense,ensemble
