# BiomedBERT, first published as PubMedBERT: English, biomedical text.
name: microsoft/BiomedNLP-BiomedBERT-base-uncased-abstract-fulltext
