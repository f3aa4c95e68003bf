name: cambridgeltl/SapBERT-UMLS-2020AB-all-lang-from-XLMR
pooling: first
