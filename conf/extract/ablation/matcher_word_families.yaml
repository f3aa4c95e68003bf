# @package _global_
# Derived forms that the stemmer does not join are not matched.
finder:
  word_families: false
