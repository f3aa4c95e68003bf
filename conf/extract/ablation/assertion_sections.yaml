# @package _global_
# Section headings do not affect assertion.
assertion:
  sections: false
