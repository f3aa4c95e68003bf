# @package _global_
# Switches off each part of recipe=best in turn.
hydra:
  mode: MULTIRUN
  sweeper:
    params:
      ablation: none,abbreviations,train_aliases,train_discount,prior,usage,fusion,dense_share,whiten,homonyms,document,composites,fast_paths
