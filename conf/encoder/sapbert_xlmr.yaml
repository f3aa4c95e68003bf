# Multilingual SapBERT, for biomedical text in other languages. Borchert et al. (2024) use it.
name: cambridgeltl/SapBERT-UMLS-2020AB-all-lang-from-XLMR
pooling: first  # SapBERT was trained on the first token's state
