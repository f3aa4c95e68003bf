# @package _global_
# Your own sites: set data.sites.NAME.train, .validation and .test, or data.sites.NAME.path to have it split.
data:
  kind: files
  sites: {}  # each site's files under its name, with the keys below
  #   NAME:
  #     train: null       # the training notes
  #     validation: null  # without it, a share of train is held out
  #     test: null        # the test notes
  #     path: null        # in place of those three, one corpus that clinlab splits
  #     format: null      # by default it is recognised from the file
  #     texts: null       # the notes that a table of mentions points into
  #     labels: null      # from the site's labels to the common ones, or a list of those to keep
