# Answers from the file llm.path: an export of `clinlab answers`, or a table with the columns mention and answer.
kind: recorded
