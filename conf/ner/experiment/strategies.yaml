# @package _global_
# The NER paper's Tables 1 and 4 and Figure 2, without the LLMs.
hydra:
  mode: MULTIRUN
  sweeper:
    params:
      strategy: local,fedavg,cwt,stwt,pooled
