# BlueBERT: English, PubMed and clinical notes. It is the backbone of the federated paper's tagger.
name: bionlp/bluebert_pubmed_mimic_uncased_L-12_H-768_A-12
