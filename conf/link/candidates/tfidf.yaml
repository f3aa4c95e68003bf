# Character 3-grams. It needs no model.
kind: tfidf
