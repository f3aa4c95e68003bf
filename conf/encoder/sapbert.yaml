# SapBERT, for English biomedical text.
name: cambridgeltl/SapBERT-from-PubMedBERT-fulltext
pooling: first  # SapBERT was trained on the first token's state
