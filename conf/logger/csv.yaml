# The same numbers in CSV files, under the folder csv.
kind: csv
