# PlanTL's RoBERTa: Spanish, biomedical and clinical text. It gave the linking paper's best reranker.
name: PlanTL-GOB-ES/roberta-base-biomedical-clinical-es
