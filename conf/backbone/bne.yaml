# RoBERTa-BNE: Spanish, general text. It is no longer on the hub, so give a copy as backbone.name, or use bertin.
name: PlanTL-GOB-ES/roberta-base-bne
