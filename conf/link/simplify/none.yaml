# No simplification: every mention is searched for as it is.
kind: none
