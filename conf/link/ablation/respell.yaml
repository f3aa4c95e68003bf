# @package _global_
# Spellings of hyphens, accents and numerals are not unified. It encodes the terminology again.
candidates:
  respell: false
