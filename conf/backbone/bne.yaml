# Spanish, general.
name: PlanTL-GOB-ES/roberta-base-bne
