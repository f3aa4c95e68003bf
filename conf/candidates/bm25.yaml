# Okapi BM25 over words, scaled so that an exact match scores 1. It needs no model.
kind: bm25
depth: 256  # how many aliases are returned for a mention
k1: 1.2     # how much a repeated word adds to the score; with 0, it counts only once
b: 0.75     # how much long aliases are penalised, from 0 to 1
