# @package _global_
# Your own sites: set data.sites.NAME.train, .validation and .test, or data.sites.NAME.path to have it split.
data:
  kind: files
