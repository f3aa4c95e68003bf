name: cambridgeltl/SapBERT-from-PubMedBERT-fulltext
pooling: first
