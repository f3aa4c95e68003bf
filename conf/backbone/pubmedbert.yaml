# English, biomedical. Published at first as PubMedBERT.
name: microsoft/BiomedNLP-BiomedBERT-base-uncased-abstract-fulltext
