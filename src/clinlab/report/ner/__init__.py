"""The federated NER paper's tables and figures."""
