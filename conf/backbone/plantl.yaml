# Spanish, biomedical and clinical: the linking paper's best reranker.
name: PlanTL-GOB-ES/roberta-base-biomedical-clinical-es
