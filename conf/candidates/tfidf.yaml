# TF-IDF over character 3-grams. It needs no model.
kind: tfidf
tfidf_depth: 256  # how many aliases are returned for a mention
min_df: 1         # a 3-gram is ignored if fewer aliases than this have it
