# Each site trains alone, and its model is scored at every site.
kind: local
