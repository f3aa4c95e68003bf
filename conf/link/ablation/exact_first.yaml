# @package _global_
# An alias that equals the mention does not come first by rule.
candidates:
  exact_first: false
