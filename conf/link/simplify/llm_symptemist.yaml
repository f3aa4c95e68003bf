# simplify=llm with the four examples that Borchert et al. took from SympTEMIST (Lima-López et al. 2023, CC BY 4.0).
defaults:
  - llm
  - _self_

kind: llm
given_examples:
  - [afebril, temperatura corporal normal]
  - [induración de la vaginal testicular, trastorno de testículo]
  - [formaciones mamelonadas en su interior a nivel de lóbulo superior, lesión de pulmón]
  - [disnea, disnea]
