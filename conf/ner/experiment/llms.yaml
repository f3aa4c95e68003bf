# @package _global_
# The NER paper's Tables 3 and 4 and Figure 2, with LLMs. Choose them with llm=, such as llama3_70b_q4,mixtral_8x7b_q4.
defaults:
  - override /llm: local

prompting:
  timed_notes: 20

hydra:
  mode: MULTIRUN
  sweeper:
    params:
      strategy: local,fedavg,stwt,llm
