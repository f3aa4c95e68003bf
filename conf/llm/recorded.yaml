# Answers from a file, so that no model is asked.
kind: recorded
path: null  # what `clinlab answers export` wrote, or a table with the columns mention and answer
