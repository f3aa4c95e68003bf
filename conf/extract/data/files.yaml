# @package _global_
# Your own corpus: set data.test, with data.train and data.validation if you have them, or data.path to have it split.
data:
  kind: files
  train: null                # the file, folder or archive of the training split
  validation: null           # the file, folder or archive of the validation split
  test: null                 # the file, folder or archive of the test split
  path: null                 # a corpus without splits, to be split by document or by data.split_by
  format: null               # such as brat, conll or jsonl; by default it is recognised from the files
  texts: null                # the notes that a table of mentions points into
